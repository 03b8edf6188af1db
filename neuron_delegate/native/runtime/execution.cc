#include "neuron_delegate/native/runtime/execution.h"

#include <sys/mman.h>

#include <algorithm>

namespace neuron_delegate {
namespace {

constexpr uint8_t kSkipCacheFlushes = 3;

}  // namespace

Execution::Execution(const Model& model, std::vector<Region> regions, size_t input_count,
                     int boost_hint)
    : model_(model),
      regions_(std::move(regions)),
      input_count_(input_count),
      boost_hint_(boost_hint),
      memory_of_(regions_.size()) {}

Status Execution::Bind() {
  for (size_t port = 0; port < regions_.size(); ++port) NEURON_RETURN_IF_ERROR(Register(port));
  // A burst only saves time, so a driver that gives none can do without.
  if (api_.create_burst)
    (void)Make(burst_, api_.free_burst, api_.create_burst, model_.compilation());
  return CreateExecution();
}

Status Execution::Register(size_t port) {
  const Buffer& buffer = *regions_[port].buffer;
  if (buffer.kind() == Buffer::kHeap) return {};
  for (size_t earlier = port; earlier-- > 0;) {
    if (regions_[earlier].buffer.get() != &buffer) continue;
    memory_of_[port] = memory_of_[earlier];
    return {};
  }
  Handle& memory = memories_.emplace_back();
  NEURON_RETURN_IF_ERROR(
      buffer.hardware()
          ? Make(memory, api_.free_memory, api_.memory_from_hardware_buffer, buffer.hardware())
          : Make(memory, api_.free_memory, api_.memory_from_fd, buffer.bytes(),
                 PROT_READ | PROT_WRITE, buffer.fd(), 0));
  memory_of_[port] = memory.get();
  return {};
}

Status Execution::CreateExecution() {
  Handle handle;
  NEURON_RETURN_IF_ERROR(
      Make(handle, api_.free_execution, api_.create_execution, model_.compilation()));
  void* const execution = handle.get();
  if (api_.set_reusable) NEURON_RETURN_IF_ERROR(api_.set_reusable(execution, true));
  if (api_.set_boost_hint && boost_hint_ >= 0) {
    NEURON_RETURN_IF_ERROR(api_.set_boost_hint(execution, boost_hint_));
  }
  const auto uncached = [](const Region& each) { return each.buffer->kind() == Buffer::kUncached; };
  if (api_.set_flush_hint && std::all_of(regions_.begin(), regions_.end(), uncached)) {
    NEURON_RETURN_IF_ERROR(api_.set_flush_hint(execution, kSkipCacheFlushes));
  }
  for (size_t port = 0; port < regions_.size(); ++port) {
    const Region& region = regions_[port];
    const bool input = port < input_count_;
    const int32_t position = input ? port : port - input_count_;
    if (void* memory = memory_of_[port]) {
      const auto& set = input ? api_.set_input_memory : api_.set_output_memory;
      NEURON_RETURN_IF_ERROR(
          set(execution, position, nullptr, memory, region.offset, region.bytes));
    } else {
      const auto& set = input ? api_.set_input : api_.set_output;
      NEURON_RETURN_IF_ERROR(set(execution, position, nullptr, region.data(), region.bytes));
    }
  }
  execution_ = std::move(handle);
  return {};
}

Status Execution::Run() {
  if (!execution_) NEURON_RETURN_IF_ERROR(CreateExecution());
  Status status =
      burst_ ? api_.burst_compute(execution_.get(), burst_.get()) : api_.compute(execution_.get());
  // Neither API says what state a failed run leaves, so the next run starts afresh.
  if (!reusable_ || !status.ok()) execution_.reset();
  return status;
}

}  // namespace neuron_delegate
