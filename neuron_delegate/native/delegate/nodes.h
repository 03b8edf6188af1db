// The nodes of one TFLite subgraph, as they were before the delegate replaced any.
#ifndef NEURON_DELEGATE_NATIVE_DELEGATE_NODES_H_
#define NEURON_DELEGATE_NATIVE_DELEGATE_NODES_H_

#include <cstdlib>
#include <memory>
#include <vector>

#include "neuron_delegate/native/base/status.h"
#include "tensorflow/lite/c/common.h"

namespace neuron_delegate {

inline std::vector<int> ToVector(const TfLiteIntArray* array) {
  return array ? std::vector<int>(array->data, array->data + array->size) : std::vector<int>();
}

// TFLite's own functions for these are not there to link against in Python. They use malloc.
using IntArray = std::unique_ptr<TfLiteIntArray, void (*)(void*)>;
IntArray ToArray(const std::vector<int>& values);

// Nodes that TFLite would put in one delegate kernel, and the tensors that cross its edge.
struct Subset {
  std::vector<int> nodes, inputs, outputs;
};

class Nodes {
 public:
  struct Node {  // Valid until TFLite next adds a node.
    TfLiteNode* node;
    TfLiteRegistration* registration;
  };

  // Only inside TfLiteDelegate::Prepare.
  explicit Nodes(TfLiteContext* context);
  std::vector<Subset> Divide(const std::vector<int>& nodes) const;

  // Has the nodes' own CPU kernels work out their output shapes, in order. Like TFLite, stops after
  // a node whose output is dynamic, and then sets `dynamic`.
  Status Prepare(const std::vector<int>& nodes, bool& dynamic);

  // Runs prepared nodes with their CPU kernels.
  TfLiteStatus Invoke(const std::vector<int>& nodes) const;

  Node at(int index) const;
  const std::vector<int>& all() const { return all_; }  // In execution order.
  bool HasControlFlow() const;
  TfLiteContext* context() const { return context_; }

 private:
  static TfLiteStatus TakeSpareTensors(TfLiteContext* context, int count, int* first);

  TfLiteContext* const context_;
  // TFLite takes this out of the context once the delegate is applied.
  const decltype(TfLiteContext::GetNodeAndRegistration) get_node_;
  const decltype(TfLiteContext::AddTensors) add_tensors_;
  std::vector<int> all_;
  int next_spare_ = 0, end_of_spares_ = 0;
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_DELEGATE_NODES_H_
