// Hands a graph to a runtime, to ask what it supports or to compile it.
#ifndef NEURON_DELEGATE_NATIVE_RUNTIME_MODEL_H_
#define NEURON_DELEGATE_NATIVE_RUNTIME_MODEL_H_

#include <string>
#include <vector>

#include "neuron_delegate/native/graph/graph.h"
#include "neuron_delegate/native/runtime/runtime.h"

namespace neuron_delegate {

// Everything, besides the graph and the runtime, that shapes a compilation. The numbers are
// Neuron's. What a runtime has no function for is left out.
struct CompileSettings {
  int preference = -1;
  int priority = 100;
  int hint = 0;
  bool fp16 = false;
  std::string options;
};

// Where the runtime may keep the compiled model.
struct CacheSlot {
  std::string folder;
  uint8_t token[32];
};

// The runtime and the graph must outlive it.
class Model {
 public:
  Model(const Runtime& runtime, const Graph& graph) : runtime_(runtime), graph_(graph) {}

  // Call this first. After a success it does nothing more; after a failure, drop the model.
  Status Build(bool fp16);

  // Adds the operations that no chosen accelerator takes to refused().
  Status AskSupport();

  // May be called again after a failure. `cache` can be null.
  Status Compile(const CompileSettings& settings, const CacheSlot* cache);

  // How many bytes the runtime may touch for a port, once compiled: at least the port's own.
  size_t PaddedSize(bool output, size_t position) const;

  // The operations that Build or AskSupport found fault with.
  const std::vector<const Operation*>& refused() const { return refused_; }
  const Runtime& runtime() const { return runtime_; }
  void* compilation() const { return compilation_.get(); }

 private:
  Status AddOperand(const Operand& operand, int32_t index);
  Status AddOperations();
  Status Configure(const CompileSettings& settings);

  const Runtime& runtime_;
  const Functions& api_ = runtime_.functions();
  const Graph& graph_;
  std::vector<const Operation*> refused_;
  bool built_ = false;
  Handle model_;
  Handle compilation_;
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_RUNTIME_MODEL_H_
