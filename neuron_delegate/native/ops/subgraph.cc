#include "neuron_delegate/native/ops/subgraph.h"

#include <cstring>
#include <utility>

#include "neuron_delegate/native/ops/table.h"

namespace neuron_delegate::ops {
namespace {

constexpr size_t kOverread = 16;  // Some kernels read this far past the end of a tensor.

}  // namespace

NodeList::NodeList(TfLiteContext* context)
    : context_(context), get_(context->GetNodeAndRegistration) {
  TfLiteIntArray* plan = nullptr;
  if (context->GetExecutionPlan(context, &plan) == kTfLiteOk) {
    plan_.assign(plan->data, plan->data + plan->size);
  }
}

Node NodeList::operator[](int index) const {
  TfLiteNode* node = nullptr;
  TfLiteRegistration* registration = nullptr;
  get_(context_, index, &node, &registration);
  return {index, node, registration};
}

Subgraph::Subgraph(const NodeList& nodes, size_t fixed)
    : nodes_(nodes), facts_(nodes.context()->tensors_size) {
  for (int i = 0; i < tensor_count(); ++i) {
    if (tensor(i).allocation_type == kTfLiteMmapRo) facts_[i].data = tensor(i).data.raw;
  }
  for (const int index : nodes.plan()) {
    if (fixed < nodes.plan().size() && index == nodes.plan()[fixed]) first_dynamic_ = index;
    const Node node = nodes[index];
    const TfLiteIntArray& outputs = *node.node->outputs;
    for (int i = 0; i < outputs.size && first_dynamic_ < 0; ++i) {
      if (outputs.data[i] < 0) continue;
      if (tensor(outputs.data[i]).allocation_type == kTfLiteDynamic) first_dynamic_ = index;
    }
    for (int i = 0; i < outputs.size; ++i) {
      if (outputs.data[i] >= 0) facts_[outputs.data[i]] = {nullptr, index, first_dynamic_ >= 0};
    }
    if (first_dynamic_ < 0) Fold(node);
  }
}

bool Subgraph::folded(const Node& node) const {
  const TfLiteIntArray& outputs = *node.node->outputs;
  return outputs.size > 0 && outputs.data[0] >= 0 && constant(outputs.data[0]) != nullptr;
}

int Subgraph::dynamic_since(const Node& node) const {
  const TfLiteIntArray& outputs = *node.node->outputs;
  const bool dynamic = outputs.size > 0 && outputs.data[0] >= 0 && facts_[outputs.data[0]].dynamic;
  return dynamic ? first_dynamic_ : -1;
}

float* Subgraph::DequantizedRoom(int tensor, size_t count, bool& fresh) {
  float*& room = dequantized_[tensor];
  fresh = room == nullptr;
  if (fresh) room = static_cast<float*>(Allocate(count * sizeof(float)));
  return room;
}

void* Subgraph::Allocate(size_t bytes) {
  return storage_.emplace_back(new char[bytes + kOverread]).get();
}

// Runs TFLite's own kernel once, on memory lent to its tensors, so that folding is exact for every
// op in the table and none is written a second time.
void Subgraph::Fold(const Node& at) {
  TfLiteNode& node = *at.node;
  const TfLiteRegistration& kernel = *at.registration;
  const Row* row = FindRow(kernel, node);
  if (row == nullptr || row->custom || kernel.invoke == nullptr) return;
  for (int i = 0; i < node.inputs->size && !row->reads_only_shapes; ++i) {
    if (node.inputs->data[i] >= 0 && !constant(node.inputs->data[i])) return;
  }
  const int temporaries = node.temporaries ? node.temporaries->size : 0;
  for (int i = 0; i < temporaries; ++i) {
    // Its kernel would remember having filled such a one.
    if (tensor(node.temporaries->data[i]).allocation_type == kTfLiteArenaRwPersistent) return;
  }

  TfLiteContext* context = nodes_.context();
  std::vector<std::pair<int, char*>> lent;
  const auto lend = [&](int index, const void* data) {
    lent.emplace_back(index, tensor(index).data.raw);
    context->tensors[index].data.raw = static_cast<char*>(const_cast<void*>(data));
  };
  for (int i = 0; i < node.inputs->size; ++i) {
    const int index = node.inputs->data[i];
    if (index >= 0 && constant(index)) lend(index, constant(index));
  }
  for (int i = 0; i < temporaries; ++i) {
    const int index = node.temporaries->data[i];
    if (tensor(index).allocation_type == kTfLiteArenaRw) lend(index, Allocate(tensor(index).bytes));
  }
  for (int i = 0; i < node.outputs->size; ++i) {
    const TfLiteTensor& output = tensor(node.outputs->data[i]);
    void* room = Allocate(output.bytes);
    // Its kernel filled this while preparing, and does nothing when invoked.
    if (output.allocation_type == kTfLitePersistentRo && output.data.raw != nullptr) {
      std::memcpy(room, output.data.raw, output.bytes);
    }
    lend(node.outputs->data[i], room);
  }

  void* const own_state = node.user_data;
  if (row->runs_once) node.user_data = kernel.init(context, nullptr, 0);
  const bool done = kernel.invoke(context, &node) == kTfLiteOk;
  if (row->runs_once) kernel.free(context, std::exchange(node.user_data, own_state));

  for (int i = 0; done && i < node.outputs->size; ++i) {
    facts_[node.outputs->data[i]].data = tensor(node.outputs->data[i]).data.raw;
  }
  for (auto loan = lent.rbegin(); loan != lent.rend(); ++loan) {
    context->tensors[loan->first].data.raw = loan->second;
  }
}

}  // namespace neuron_delegate::ops
