#include "neuron_delegate/native/delegate/tensor_buffers.h"

namespace neuron_delegate {
namespace {

constexpr size_t kSlackBytes = 128;  // XNNPACK's kernels read a little past a tensor's end.

}  // namespace

bool TensorBuffers::CanMove(int tensor) const {
  const auto home = homes_.find(tensor);
  return enabled_ && (context_->tensors[tensor].allocation_type == kTfLiteArenaRw ||
                      (home != homes_.end() && Occupies(tensor, home->second)));
}

Status TensorBuffers::Reserve(int tensor, Buffer::Kind kind, size_t bytes,
                              std::shared_ptr<Buffer>& buffer) {
  Home& home = homes_[tensor];
  if (!home.buffer || home.buffer->bytes() < bytes) {
    NEURON_RETURN_IF_ERROR(Buffer::Allocate(kind, bytes + kSlackBytes, home.buffer));
  }
  home.needed = bytes;
  buffer = home.buffer;
  return {};
}

void TensorBuffers::Settle() {
  for (auto& [index, home] : homes_) {
    if (!CanMove(index)) continue;
    TfLiteTensor& tensor = context_->tensors[index];
    if (home.buffer && home.buffer->bytes() >= tensor.bytes) {
      tensor.allocation_type = kTfLiteCustom;
      tensor.data.raw = home.buffer->data();
      home.occupied = home.buffer;
    } else if (home.occupied) {
      tensor.allocation_type = kTfLiteArenaRw;
      tensor.data.raw = nullptr;
      home.occupied = nullptr;
    }
  }
}

void TensorBuffers::Clear() {
  for (auto& [index, home] : homes_) home.buffer = nullptr;
  Settle();
  homes_.clear();
}

TensorBuffers::Home* TensorBuffers::Find(int tensor) {
  const auto home = homes_.find(tensor);
  return home != homes_.end() && Occupies(tensor, home->second) ? &home->second : nullptr;
}

bool TensorBuffers::Holds(const AHardwareBuffer* hardware) const {
  for (const auto& [index, home] : homes_) {
    if (home.buffer && home.buffer->hardware() == hardware) return true;
  }
  return false;
}

bool TensorBuffers::Occupies(int tensor, const Home& home) const {
  return home.occupied && context_->tensors[tensor].allocation_type == kTfLiteCustom &&
         context_->tensors[tensor].data.raw == home.occupied->data();
}

}  // namespace neuron_delegate
