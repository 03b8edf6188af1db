// Tensors that live in hardware buffers, in place of TFLite's arena.
#ifndef NEURON_DELEGATE_NATIVE_DELEGATE_TENSOR_BUFFERS_H_
#define NEURON_DELEGATE_NATIVE_DELEGATE_TENSOR_BUFFERS_H_

#include <map>
#include <memory>

#include "neuron_delegate/native/runtime/buffer.h"
#include "tensorflow/lite/c/common.h"

namespace neuron_delegate {

// A moved tensor is a custom allocation to TFLite, so CPU kernels, the app and other partitions all
// see the same bytes. The C API of 2.8 has no call for that, hence the fields are set here.
class TensorBuffers {
 public:
  struct Home {
    std::shared_ptr<Buffer> buffer;
    size_t needed = 0;                 // The most bytes that a runtime may touch.
    std::shared_ptr<Buffer> occupied;  // The buffer that the tensor now points into, if any.
  };

  explicit TensorBuffers(TfLiteContext* context) : context_(context) {}
  TensorBuffers(const TensorBuffers&) = delete;
  ~TensorBuffers() { Clear(); }

  void Disable() { enabled_ = false; }

  // Not if it is a variable, or if the app has given it memory of its own.
  bool CanMove(int tensor) const;

  // Gives the tensor's buffer, a new one unless it has one of `bytes` already.
  Status Reserve(int tensor, Buffer::Kind kind, size_t bytes, std::shared_ptr<Buffer>& buffer);

  // From the next Settle on, the tensor has no buffer.
  void Release(int tensor) { homes_[tensor].buffer = nullptr; }

  // Points each tensor at its buffer, or at the arena if it has outgrown that.
  void Settle();

  // Gives every tensor back to the arena.
  void Clear();

  Home* Find(int tensor);  // Null unless the tensor is in its buffer.
  bool Holds(const AHardwareBuffer* hardware) const;

 private:
  bool Occupies(int tensor, const Home& home) const;

  TfLiteContext* const context_;
  bool enabled_ = true;
  std::map<int, Home> homes_;
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_DELEGATE_TENSOR_BUFFERS_H_
