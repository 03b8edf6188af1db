#include "neuron_delegate/native/runtime/model.h"

#include <algorithm>

namespace neuron_delegate {
namespace {

constexpr int kFastSingleAnswer = 1, kTurboBoost = 3;

std::vector<uint32_t> Operands(const std::vector<Port>& ports) {
  std::vector<uint32_t> operands;
  for (const Port& port : ports) operands.push_back(port.operand);
  return operands;
}

}  // namespace

Status Model::Build(bool fp16) {
  if (built_) return {};
  NEURON_RETURN_IF_ERROR(Make(model_, api_.free_model, api_.create_model));
  int32_t index = 0;
  for (const Operand& operand : graph_.operands)
    NEURON_RETURN_IF_ERROR(AddOperand(operand, index++));
  NEURON_RETURN_IF_ERROR(AddOperations());
  const auto inputs = Operands(graph_.inputs), outputs = Operands(graph_.outputs);
  NEURON_RETURN_IF_ERROR(api_.identify_ports(model_.get(), inputs.size(), inputs.data(),
                                             outputs.size(), outputs.data()));
  if (fp16) NEURON_RETURN_IF_ERROR(api_.relax_to_fp16(model_.get(), true));
  NEURON_RETURN_IF_ERROR(api_.finish_model(model_.get()));
  built_ = true;
  return {};
}

Status Model::AddOperand(const Operand& operand, int32_t index) {
  void* const model = model_.get();
  const auto& [code, extension] = operand.type;
  OperandDescription description{code, static_cast<uint32_t>(operand.shape.size()),
                                 operand.shape.empty() ? nullptr : operand.shape.data(),
                                 operand.scale, operand.zero_point};
  if (extension) {
    NEURON_RETURN_IF_ERROR(api_.extension_operand(model, extension, code, &description.type));
  }
  NEURON_RETURN_IF_ERROR(api_.add_operand(model, &description));
  if (operand.channel_scales) {
    const ChannelScales scales{operand.channel_dim,
                               static_cast<uint32_t>(operand.shape[operand.channel_dim]),
                               operand.channel_scales};
    NEURON_RETURN_IF_ERROR(api_.set_channel_scales(model, index, &scales));
  }
  if (!operand.data && !operand.omitted) return {};
  return api_.set_operand_value(model, index, operand.data, operand.bytes);
}

Status Model::AddOperations() {
  for (const Operation& operation : graph_.operations) {
    auto [code, extension] = operation.code;
    if (extension) {
      NEURON_RETURN_IF_ERROR(api_.extension_operation(model_.get(), extension, code, &code));
    }
    const uint32_t* const inputs = &graph_.wires[operation.first_wire];
    const int result =
        api_.add_operation.Result(model_.get(), code, operation.input_count, inputs,
                                  operation.output_count, inputs + operation.input_count);
    // BAD_DATA is about this operation alone, so go on to find any others.
    if (result == kBadData) {
      refused_.push_back(&operation);
    } else {
      NEURON_RETURN_IF_ERROR(api_.add_operation.Check(result));
    }
  }
  return api_.add_operation.Check(refused_.empty() ? 0 : kBadData);
}

Status Model::AskSupport() {
  const size_t count = graph_.operations.size();
  const auto supported = std::make_unique<bool[]>(count);
  const auto& devices = runtime_.devices();
  if (runtime_.picks_devices() && api_.supported) {
    NEURON_RETURN_IF_ERROR(api_.supported(model_.get(), supported.get(), count));
  } else if (api_.supported_on_devices) {
    NEURON_RETURN_IF_ERROR(
        api_.supported_on_devices(model_.get(), devices.data(), devices.size(), supported.get()));
  } else {
    return Error("it has no function for that");
  }
  for (size_t i = 0; i < count; ++i) {
    if (!supported[i]) refused_.push_back(&graph_.operations[i]);
  }
  return {};
}

Status Model::Compile(const CompileSettings& settings, const CacheSlot* cache) {
  compilation_.reset();
  const auto& devices = runtime_.devices();
  NEURON_RETURN_IF_ERROR(
      runtime_.picks_devices()
          ? Make(compilation_, api_.free_compilation, api_.create_compilation, model_.get())
          : Make(compilation_, api_.free_compilation, api_.create_compilation_on_devices,
                 model_.get(), devices.data(), devices.size()));
  NEURON_RETURN_IF_ERROR(Configure(settings));
  if (cache) {
    NEURON_RETURN_IF_ERROR(api_.set_caching(compilation(), cache->folder.c_str(), cache->token));
  }
  return api_.finish_compilation(compilation());
}

Status Model::Configure(const CompileSettings& settings) {
  if (settings.preference >= 0) {
    const bool lacks = settings.preference == kTurboBoost && runtime_.api() == Api::kNnapi;
    NEURON_RETURN_IF_ERROR(
        api_.set_preference(compilation(), lacks ? kFastSingleAnswer : settings.preference));
  }
  if (api_.set_priority)
    NEURON_RETURN_IF_ERROR(api_.set_priority(compilation(), settings.priority));
  if (api_.set_compile_options && !settings.options.empty()) {
    NEURON_RETURN_IF_ERROR(api_.set_compile_options(compilation(), settings.options.c_str()));
  }
  if (api_.set_hint) NEURON_RETURN_IF_ERROR(api_.set_hint(compilation(), settings.hint));
  // Left alone, the compiler plans for no on-chip memory at all.
  uint32_t l1_kb = 0;
  if (api_.l1_size_kb && api_.set_l1_size_kb &&
      settings.options.find("--l1-size-kb") == std::string::npos && api_.l1_size_kb(&l1_kb).ok() &&
      l1_kb > 0) {
    return api_.set_l1_size_kb(compilation(), l1_kb);
  }
  return {};
}

size_t Model::PaddedSize(bool output, size_t position) const {
  const size_t plain = (output ? graph_.outputs : graph_.inputs)[position].bytes;
  const auto& ask = output ? api_.output_padded_size : api_.input_padded_size;
  size_t padded = 0;
  return ask && ask(compilation(), position, &padded).ok() ? std::max(plain, padded) : plain;
}

}  // namespace neuron_delegate
