#include "neuron_delegate/native/ops/lower.h"

#include <utility>

#include "neuron_delegate/native/ops/builder.h"
#include "neuron_delegate/native/ops/subgraph.h"

namespace neuron_delegate {

struct Lowerer::State {
  Lowering Lower(const std::vector<int>& indices, const std::vector<int>* outputs) {
    if (!subgraph) subgraph = std::make_shared<Subgraph>(nodes);
    Lowering result;
    Builder builder(subgraph, target);
    for (const int index : indices) {
      const Node node = nodes[index];
      if (subgraph->folded(node)) {
        result.folded.push_back(index);
      } else if (auto reason = builder.Add(node)) {
        result.refusals.push_back(
            {index, OpName(*node.registration), reason->kind, std::move(reason->text)});
      } else {
        result.lowered.push_back(index);
      }
    }
    result.graph = std::move(builder).Finish(outputs);
    return result;
  }

  NodeList nodes;
  Target target;
  std::shared_ptr<Subgraph> subgraph;  // Graphs share it, for the constants that it owns.
};

Lowerer::Lowerer(TfLiteContext* context, Capabilities capabilities)
    : state_(new State{NodeList(context), {std::move(capabilities), {}, {}}, nullptr}) {}

Lowerer::~Lowerer() = default;

Lowering Lowerer::Survey() { return state_->Lower(state_->nodes.plan(), nullptr); }

void Lowerer::Avoid(const Operation& operation) {
  state_->target.avoided.emplace(operation.node, operation.name);
}

Lowering Lowerer::Lower(const std::vector<int>& nodes, const std::vector<int>& outputs) {
  return state_->Lower(nodes, &outputs);
}

void Lowerer::Refresh() { state_->subgraph.reset(); }

}  // namespace neuron_delegate
