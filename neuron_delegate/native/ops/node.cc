// The half of Builder that reads a TFLite node and ties values to its tensors.
#include <algorithm>
#include <cfloat>
#include <cstring>

#include "neuron_delegate/native/ops/builder.h"
#include "neuron_delegate/native/ops/table.h"

namespace neuron_delegate::ops {
namespace {

// Inline, as gcc otherwise returns the optional through memory and stalls on reading it back.
inline std::optional<OperandType> TypeOf(const TfLiteTensor& tensor) {
  switch (tensor.type) {
    case kTfLiteFloat32:
      return OperandType::kFloat32;
    case kTfLiteInt32:
    case kTfLiteInt64:
      return OperandType::kInt32;
    case kTfLiteUInt8:
      return OperandType::kUint8;
    case kTfLiteInt8:
      return OperandType::kInt8;
    case kTfLiteInt16:
      return OperandType::kInt16;
    case kTfLiteBool:
      return OperandType::kBool;
    default:
      return std::nullopt;
  }
}

std::string TensorTypeName(const TfLiteTensor& tensor) {
  static constexpr const char* kNames[] = {
      "no type",  "float32",   "int32",  "uint8",   "int64",   "string",     "bool",
      "int16",    "complex64", "int8",   "float16", "float64", "complex128", "uint64",
      "resource", "variant",   "uint32", "uint16",  "int4",    "bfloat16"};
  size_t type = 0;  // Not read as the enum: a newer TFLite has values outside its range.
  std::memcpy(&type, &tensor.type, sizeof tensor.type);
  return type < std::size(kNames) ? kNames[type] : StrCat("of type ", type);
}

Shape ShapeOf(const TfLiteTensor& tensor) {
  if (tensor.dims->size == 0) return {1};
  return {tensor.dims->data, tensor.dims->data + tensor.dims->size};
}

// An int64 tensor is held as int32, with twice the last dimension.
Shape HeldShape(const TfLiteTensor& tensor) {
  Shape shape = ShapeOf(tensor);
  if (shape.size() > kMaxRank) shape = Compact(std::move(shape));
  if (tensor.type == kTfLiteInt64) shape.back() *= 2;
  return shape;
}

const TfLiteAffineQuantization* ChannelQuantization(const TfLiteTensor& tensor) {
  if (tensor.quantization.type != kTfLiteAffineQuantization) return nullptr;
  const auto* affine = static_cast<const TfLiteAffineQuantization*>(tensor.quantization.params);
  return affine && affine->scale && affine->scale->size > 1 ? affine : nullptr;
}

bool IsScale(float scale) { return (scale > 0) & (scale <= FLT_MAX); }

std::string Describe(Format format) {
  return StrCat(TypeName(format.type), " with scale ", format.scale, " and zero point ",
                format.zero_point);
}

}  // namespace

std::optional<Builder::Reason> Builder::Add(const Node& node) {
  node_ = node;
  row_ = FindRow(*node.registration, *node.node);
  refusal_.reset();
  results_.clear();
  const size_t operands = operands_.size();
  const size_t operations = graph_.operations.size();
  const size_t wires = graph_.wires.size();
  const size_t inputs = graph_.inputs.size();

  Check();
  if (!refusal_) row_->lower(*this);

  if (refusal_) {
    for (size_t i = operands; i < operands_.size(); ++i) operands_[i]->index = -1;
    operands_.resize(operands);
    graph_.operations.resize(operations);
    graph_.wires.resize(wires);
    graph_.inputs.resize(inputs);
    return std::move(refusal_);
  }
  for (Slot* result : results_) {
    tensors_[result->tensor] = result;
    written_.push_back(result->tensor);
  }
  return std::nullopt;
}

// What every lowering can take for granted.
void Builder::Check() {
  if (row_ == nullptr) return Refuse(why::kOp, "the delegate has no lowering for this op");
  if (const int since = subgraph_->dynamic_since(node_); since >= 0) {
    return Refuse(why::kDynamic, "shapes are known only at run time, from node ", since, " on");
  }
  if (version() > row_->version) {
    return Refuse(why::kVersion, "op version ", version(), " is newer than ", row_->version);
  }
  const auto check_size = [this](const TfLiteTensor& tensor, const char* role, int i) {
    if (tensor.bytes == 0) Refuse(why::kShape, role, " ", i, " is empty");
    if (tensor.bytes > INT32_MAX)
      Refuse(why::kShape, role, " ", i, " has ", tensor.bytes, " bytes");
  };
  bool computes = false;
  for (int i = 0; i < input_count(); ++i) {
    if (!has_input(i)) continue;
    const TfLiteTensor& tensor = input_tensor(i);
    const bool constant = subgraph_->constant(node_.node->inputs->data[i]) != nullptr;
    computes |= !constant;
    if (tensor.sparsity != nullptr) Refuse(why::kType, "input ", i, " is sparse");
    if (i >= 32 || !(row_->constants >> i & 1)) {
      check_size(tensor, "input", i);
    } else if (!constant && tensor.bytes != 0) {
      Refuse(why::kDynamic, "input ", i, " is not constant");
    } else if (TypeOf(tensor) != OperandType::kInt32) {
      Refuse(why::kType, "input ", i, " is ", TensorTypeName(tensor));
    }
  }
  for (int i = 0; i < output_count(); ++i) check_size(output_tensor(i), "output", i);
  if (row_->lower == nullptr) return Refuse(why::kDynamic, "its inputs are not constant");
  if (!computes) Refuse(why::kParameter, "every input is constant");
  if (!has_input(row_->data)) return Refuse(why::kParameter, "input ", row_->data, " is absent");
  const TfLiteTensor& data = input_tensor(row_->data);
  if (const auto type = TypeOf(data); !type || !(Bit(*type) & row_->types)) {
    Refuse(why::kType, "input ", row_->data, " is ", TensorTypeName(data));
  }
}

const Op& Builder::op() const { return *row_->op; }

std::string_view Builder::custom_options() const {
  return {static_cast<const char*>(node_.node->custom_initial_data),
          static_cast<size_t>(node_.node->custom_initial_data_size)};
}

bool Builder::RequireRanks(const Ints& inputs, const Ints& outputs) {
  Ints found_inputs, found_outputs;
  for (int i = 0; i < input_count(); ++i) {
    found_inputs.push_back(has_input(i) ? input_tensor(i).dims->size : -1);
  }
  for (int i = 0; i < output_count(); ++i) found_outputs.push_back(output_tensor(i).dims->size);
  if (found_inputs == inputs && found_outputs == outputs) return true;
  Refuse(why::kShape, "its inputs have ranks ", Join(found_inputs, ", "), " and its outputs ",
         Join(found_outputs, ", "));
  return false;
}

const TfLiteTensor& Builder::input_tensor(int i) const {
  return subgraph_->tensor(node_.node->inputs->data[i]);
}

const TfLiteTensor& Builder::output_tensor(int i) const {
  return subgraph_->tensor(node_.node->outputs->data[i]);
}

Format Builder::FormatOf(const TfLiteTensor& tensor, const char* role, int i) {
  const std::optional<OperandType> type = TypeOf(tensor);
  // int8 weights for float32 data reach the runtime as floats.
  const bool needs_int8 = type == OperandType::kInt8 && tensor.allocation_type != kTfLiteMmapRo;
  if (!type || (type == OperandType::kInt16 && !neuron()) ||
      (needs_int8 && FeatureLevel(capabilities()) < 4)) {
    Refuse(why::kType, role, " ", i, " is ", TensorTypeName(tensor), ", which the runtime lacks");
  }
  if (!type) return kFloat32;
  if (!(Bit(*type) & (kQ8 | kS16))) return {*type};

  // Plain bytes have no scale, but a runtime insists on one.
  const float scale = tensor.params.scale == 0 ? 1 : tensor.params.scale;
  const int32_t zero = tensor.params.zero_point;
  const int32_t lowest = type == OperandType::kInt8 ? -128 : 0;
  const int32_t highest = type == OperandType::kInt16 ? 0 : lowest + 255;
  const Format format{*type, scale, zero};
  if (!IsScale(scale) || zero < lowest || zero > highest) {
    Refuse(why::kQuantization, role, " ", i, " is ", Describe(format));
  }
  return format;
}

Value Builder::Read(int i) {
  const int index = node_.node->inputs->data[i];
  const TfLiteTensor& tensor = subgraph_->tensor(index);
  const Format format = FormatOf(tensor, "input", i);
  if (!TypeOf(tensor)) return Temporary(format, ShapeOf(tensor));
  if (tensors_[index] == nullptr) {
    const void* data = subgraph_->constant(index);
    Shape shape = HeldShape(tensor);
    tensors_[index] =
        (data ? Borrow(data, format, std::move(shape)) : Temporary(format, std::move(shape))).slot_;
    tensors_[index]->tensor = index;
  }
  const Value held(this, tensors_[index]);
  const bool merged = tensor.dims->size > kMaxRank && tensor.type != kTfLiteInt64;
  return merged ? View(held, ShapeOf(tensor)) : held;
}

Value Builder::input(int i) {
  if (!has_input(i)) return Omitted();
  const TfLiteTensor& tensor = input_tensor(i);
  if (tensor.type == kTfLiteInt64) {
    Refuse(why::kType, "input ", i, " is int64");
    return Temporary(kInt32, ShapeOf(tensor));
  }
  if (tensor.type != kTfLiteInt32 && ChannelQuantization(tensor)) {
    Refuse(why::kQuantization, "input ", i, " has a scale for each channel");
  }
  return Read(i);
}

Value Builder::weights(int i) {
  const TfLiteAffineQuantization* channels =
      has_input(i) ? ChannelQuantization(input_tensor(i)) : nullptr;
  if (channels == nullptr || input_tensor(i).type != kTfLiteInt8) return input(i);
  const Value weights = Read(i);
  if (!weights.constant()) return input(i);
  const auto& [scales, zeros, dimension] = *channels;
  int faults = 0;  // With no branch, so that these loops are vectorized.
  for (int c = 0; c < scales->size; ++c) faults |= !IsScale(scales->data[c]);
  for (int c = 0; c < zeros->size; ++c) faults |= zeros->data[c];
  for (int c = 0; faults && c < scales->size; ++c) {
    const Format format{OperandType::kInt8, scales->data[c], c < zeros->size ? zeros->data[c] : 0};
    if (!IsScale(format.scale) || format.zero_point != 0) {
      Refuse(why::kQuantization, "channel ", c, " of input ", i, " is ", Describe(format));
    }
  }
  return PerChannel(weights, scales->data, dimension);
}

Value Builder::integer_input(int i) {
  const TfLiteTensor& tensor = input_tensor(i);
  if (tensor.type != kTfLiteInt64) return input(i);
  if (subgraph_->constant(node_.node->inputs->data[i])) return Vector(ints(i), ShapeOf(tensor));
  const Value halves = Read(i);
  Ints low(halves.dim(-1) / 2);
  for (size_t n = 0; n < low.size(); ++n) low[n] = 2 * n;
  const Shape shape = ShapeOf(tensor);
  return View(Apply(op::kGather, {halves, Int(halves.axis(-1)), Vector(low)}, Compact(shape)),
              shape);
}

Ints Builder::ints(int i) const {
  const TfLiteTensor& tensor = input_tensor(i);
  const char* data = static_cast<const char*>(subgraph_->constant(node_.node->inputs->data[i]));
  const bool wide = tensor.type == kTfLiteInt64;
  Ints values(tensor.bytes / (wide ? sizeof(int64_t) : sizeof(int32_t)));
  for (size_t n = 0; n < values.size(); ++n) {
    int64_t value = 0;  // A model file can leave its data unaligned.
    if (wide) std::memcpy(&value, data + n * sizeof value, sizeof value);
    values[n] = static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
    if (!wide) std::memcpy(&values[n], data + n * sizeof(int32_t), sizeof(int32_t));
  }
  return values;
}

Format Builder::output_format(int i) {
  if (ChannelQuantization(output_tensor(i))) {
    Refuse(why::kQuantization, "output ", i, " has a scale for each channel");
  }
  return FormatOf(output_tensor(i), "output", i);
}

Shape Builder::output_shape(int i) const { return ShapeOf(output_tensor(i)); }

std::optional<Node> Builder::Origin(int i) const {
  for (int tensor = node_.node->inputs->data[i]; subgraph_->producer(tensor) >= 0;) {
    const Node node = subgraph_->nodes()[subgraph_->producer(tensor)];
    const Row* row = FindRow(*node.registration, *node.node);
    if (row == nullptr || row->lower != LowerReshape) return node;
    tensor = node.node->inputs->data[0];
  }
  return std::nullopt;
}

void Builder::Return(Value value, int i) {
  Bind(value, node_.node->outputs->data[i], output_format(i));
}

void Builder::SetState(Value value, int i) {
  if (!input_tensor(i).is_variable) Refuse(why::kParameter, "input ", i, " is not a variable");
  Bind(value, node_.node->inputs->data[i], input(i).format());
}

void Builder::Bind(Value value, int tensor, Format format) {
  const Shape shape = HeldShape(subgraph_->tensor(tensor));
  if (value.format() != format) {
    Refuse(value.type() == format.type ? why::kQuantization : why::kType, "the output is ",
           Describe(format), ", but the result is ", Describe(value.format()));
  }
  if (Count(value.shape()) != Count(shape)) {
    Refuse(why::kShape, "the output has ", Count(shape), " elements, but the result has ",
           Count(value.shape()));
  }
  if (refusal_) return;
  value = Resolve(value.shape() == shape ? value : View(value, shape));
  // Each tensor needs an operand of its own, which an operation writes.
  if (value.constant() || value.slot_->tensor >= 0) {
    value = value.is(kB8) ? Apply(op::kLogicalAnd, {value, value}, shape)
            : value.is(kI32)
                ? Apply(op::kSlice, {value, Vector(Ints(shape.size())), Vector(shape)}, shape)
                : Apply(op::kReshape, {value, Vector(shape)}, shape);
  }
  value.slot_->tensor = tensor;
  results_.push_back(value.slot_);
}

}  // namespace neuron_delegate::ops
