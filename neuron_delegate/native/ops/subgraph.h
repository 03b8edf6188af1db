// What is known about a TFLite subgraph before it runs: who writes each tensor, which shapes are
// fixed, and which values are constant.
#ifndef NEURON_DELEGATE_NATIVE_OPS_SUBGRAPH_H_
#define NEURON_DELEGATE_NATIVE_OPS_SUBGRAPH_H_

#include <map>
#include <memory>
#include <vector>

#include "tensorflow/lite/c/common.h"

namespace neuron_delegate::ops {

struct Node {
  int index;
  TfLiteNode* node;
  const TfLiteRegistration* registration;
};

// Stays usable in a kernel's Prepare, where TFLite hides the nodes from the context.
class NodeList {
 public:
  explicit NodeList(TfLiteContext* context);

  TfLiteContext* context() const { return context_; }
  const std::vector<int>& plan() const { return plan_; }
  Node operator[](int index) const;

 private:
  TfLiteContext* context_;
  decltype(TfLiteContext::GetNodeAndRegistration) get_;
  std::vector<int> plan_;
};

// A snapshot for the tensors' present shapes. It owns every constant that it works out.
class Subgraph {
 public:
  Subgraph(const NodeList& nodes, size_t fixed);

  const NodeList& nodes() const { return nodes_; }
  const TfLiteTensor& tensor(int index) const { return nodes_.context()->tensors[index]; }
  int tensor_count() const { return static_cast<int>(facts_.size()); }

  int producer(int tensor) const { return facts_[tensor].producer; }  // A node, or -1.
  const void* constant(int tensor) const { return facts_[tensor].data; }
  bool folded(const Node& node) const;

  // The first node with a dynamic output, if this is that node or runs after it; otherwise -1.
  int dynamic_since(const Node& node) const;

  // Room for the float32 form of a quantized constant; `fresh` tells if it is still to be filled.
  float* DequantizedRoom(int tensor, size_t count, bool& fresh);

 private:
  struct Facts {
    const void* data = nullptr;
    int producer = -1;
    bool dynamic = false;
  };

  void Fold(const Node& node);
  void* Allocate(size_t bytes);

  NodeList nodes_;
  std::vector<Facts> facts_;
  int first_dynamic_ = -1;
  std::map<int, float*> dequantized_;
  std::vector<std::unique_ptr<char[]>> storage_;
};

}  // namespace neuron_delegate::ops

#endif  // NEURON_DELEGATE_NATIVE_OPS_SUBGRAPH_H_
