#include "neuron_delegate/native/delegate/nodes.h"

#include <algorithm>

#include "neuron_delegate/native/ops/lower.h"
#include "tensorflow/lite/builtin_ops.h"

namespace neuron_delegate {
namespace {

// A kernel may add this many tensors while it holds pointers to others. TFLite makes room in its
// tensor array beforehand, but offers no way to ask for that. So we add the tensors beforehand.
constexpr int kSpareTensors = 16;

thread_local Nodes* preparing = nullptr;

}  // namespace

IntArray ToArray(const std::vector<int>& values) {
  void* memory = std::malloc(sizeof(TfLiteIntArray) + values.size() * sizeof(int));
  IntArray array(static_cast<TfLiteIntArray*>(memory), std::free);
  array->size = values.size();
  std::copy(values.begin(), values.end(), array->data);
  return array;
}

Nodes::Nodes(TfLiteContext* context)
    : context_(context),
      get_node_(context->GetNodeAndRegistration),
      add_tensors_(context->AddTensors) {
  TfLiteIntArray* plan = nullptr;
  context->GetExecutionPlan(context, &plan);
  all_ = ToVector(plan);
}

std::vector<Subset> Nodes::Divide(const std::vector<int>& nodes) const {
  TfLiteDelegateParams* found = nullptr;
  int count = 0;
  context_->PreviewDelegatePartitioning(context_, ToArray(nodes).get(), &found, &count);
  std::vector<Subset> subsets;
  for (int i = 0; i < count; ++i) {
    subsets.push_back({ToVector(found[i].nodes_to_replace), ToVector(found[i].input_tensors),
                       ToVector(found[i].output_tensors)});
  }
  return subsets;
}

Status Nodes::Prepare(const std::vector<int>& nodes, bool& dynamic) {
  dynamic = false;
  for (const int index : nodes) {
    const auto [node, registration] = at(index);
    if (registration->prepare && !node->delegate) {
      if (end_of_spares_ - next_spare_ < kSpareTensors) {
        int first = 0;
        add_tensors_(context_, kSpareTensors, &first);
        if (first != end_of_spares_) next_spare_ = first;
        end_of_spares_ = first + kSpareTensors;
      }
      Nodes* const outer = std::exchange(preparing, this);
      context_->AddTensors = TakeSpareTensors;
      const TfLiteStatus status = registration->prepare(context_, node);
      context_->AddTensors = add_tensors_;
      preparing = outer;
      if (status != kTfLiteOk) {
        return Error("TFLite cannot prepare node ", index, " (", OpName(*registration), ")");
      }
    }
    for (int i = 0; i < node->outputs->size; ++i) {
      const int tensor = node->outputs->data[i];
      dynamic |= tensor >= 0 && context_->tensors[tensor].allocation_type == kTfLiteDynamic;
    }
    if (dynamic) break;
  }
  return {};
}

TfLiteStatus Nodes::TakeSpareTensors(TfLiteContext* context, int count, int* first) {
  Nodes& self = *preparing;
  if (count > self.end_of_spares_ - self.next_spare_)
    return self.add_tensors_(context, count, first);
  if (first) *first = self.next_spare_;
  self.next_spare_ += count;
  return kTfLiteOk;
}

TfLiteStatus Nodes::Invoke(const std::vector<int>& nodes) const {
  for (const int index : nodes) {
    const auto [node, registration] = at(index);
    TF_LITE_ENSURE_STATUS(registration->invoke(context_, node));
  }
  return kTfLiteOk;
}

Nodes::Node Nodes::at(int index) const {
  Node found{};
  get_node_(context_, index, &found.node, &found.registration);
  return found;
}

bool Nodes::HasControlFlow() const {
  return std::any_of(all_.begin(), all_.end(), [&](int index) {
    const int code = at(index).registration->builtin_code;
    return code == kTfLiteBuiltinWhile || code == kTfLiteBuiltinIf;
  });
}

}  // namespace neuron_delegate
