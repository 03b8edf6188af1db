// Runs a compiled model on buffers that are bound once.
#ifndef NEURON_DELEGATE_NATIVE_RUNTIME_EXECUTION_H_
#define NEURON_DELEGATE_NATIVE_RUNTIME_EXECUTION_H_

#include <vector>

#include "neuron_delegate/native/runtime/buffer.h"
#include "neuron_delegate/native/runtime/model.h"

namespace neuron_delegate {

// The model must outlive it.
class Execution {
 public:
  // `regions` has the model's inputs, then its outputs. A negative `boost_hint` sets none.
  Execution(const Model& model, std::vector<Region> regions, size_t input_count, int boost_hint);

  // Call this first, and once.
  Status Bind();

  Status Run();

  const std::vector<Region>& regions() const { return regions_; }

 private:
  Status Register(size_t port);
  Status CreateExecution();

  const Model& model_;
  const Functions& api_ = model_.runtime().functions();
  const std::vector<Region> regions_;
  const size_t input_count_;
  const int boost_hint_;
  // Before Android 12, an NNAPI execution runs only once.
  const bool reusable_ = model_.runtime().api() == Api::kNeuron || api_.set_reusable;

  std::vector<Handle> memories_;
  std::vector<void*> memory_of_;  // For each region; null on the heap.
  Handle burst_;
  Handle execution_;
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_RUNTIME_EXECUTION_H_
