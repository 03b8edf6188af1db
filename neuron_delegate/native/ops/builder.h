// What a lowering works with: the node to read, and the graph to append to.
#ifndef NEURON_DELEGATE_NATIVE_OPS_BUILDER_H_
#define NEURON_DELEGATE_NATIVE_OPS_BUILDER_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "neuron_delegate/native/base/str.h"
#include "neuron_delegate/native/graph/extensions.h"
#include "neuron_delegate/native/graph/operations.h"
#include "neuron_delegate/native/ops/subgraph.h"
#include "neuron_delegate/native/ops/value.h"

namespace neuron_delegate::ops {

struct Row;

// The kinds of refusal.
namespace why {
inline constexpr char kOp[] = "op";
inline constexpr char kVersion[] = "version";
inline constexpr char kType[] = "type";
inline constexpr char kShape[] = "shape";
inline constexpr char kDynamic[] = "dynamic";
inline constexpr char kQuantization[] = "quantization";
inline constexpr char kParameter[] = "parameter";
inline constexpr char kRuntime[] = "runtime";
}  // namespace why

// The runtime that graphs are built for, and what it has answered so far.
struct Target {
  Capabilities capabilities;
  std::map<std::string_view, bool> extensions;
  std::set<std::pair<int, std::string_view>> avoided;  // Node and operation name.
};

// A node's first refusal sticks, and takes back all that the node appended. Calls after it still
// return values of the right shape, so a lowering need not check each step.
class Builder {
 public:
  struct Reason {
    const char* kind;
    std::string text;
  };

  Builder(std::shared_ptr<Subgraph> subgraph, Target& target);
  ~Builder();

  // Appends a node, or says why not.
  std::optional<Reason> Add(const Node& node);

  // The graph, with these tensors as its outputs; if null, with all that nothing in it reads.
  Graph Finish(const std::vector<int>* outputs) &&;

  // The node.

  const Op& op() const;  // The operation that its row of the table names.
  int version() const { return node_.registration->version; }
  template <typename Params>
  const Params& params() const {
    return *static_cast<const Params*>(node_.node->builtin_data);
  }
  std::string_view custom_options() const;

  // Refuses the node unless it has exactly these tensors. TFLite has checked a built-in's, but a
  // custom op may have no kernel.
  bool RequireRanks(const Ints& inputs, const Ints& outputs);

  int input_count() const { return node_.node->inputs->size; }
  int output_count() const { return node_.node->outputs->size; }
  bool has_input(int i) const { return i < input_count() && node_.node->inputs->data[i] >= 0; }
  const TfLiteTensor& input_tensor(int i) const;
  const TfLiteTensor& output_tensor(int i = 0) const;

  Value input(int i);          // A scalar has the shape [1]. An absent input is omitted().
  Value weights(int i);        // As input(), but it can have a scale for each channel.
  Value integer_input(int i);  // As input(), but an int64 tensor gives its low 32 bits.
  Ints ints(int i) const;      // An input that the node's row requires to be constant.

  Format output_format(int i = 0);
  Shape output_shape(int i = 0) const;

  // The node that wrote an input, looking through any that only changed its shape.
  std::optional<Node> Origin(int i) const;
  const Subgraph& subgraph() const { return *subgraph_; }

  // Gives an output its value, which must have the output's format and number of elements. For an
  // int64 output it holds the two int32 halves of each element.
  void Return(Value value, int i = 0);
  void SetState(Value value, int input);  // Likewise, for an input that is a variable.

  template <typename... Pieces>
  void Refuse(const char* kind, const Pieces&... pieces) {
    RefuseWith(kind, StrCat(pieces...));
  }

  // The runtime.

  const Capabilities& capabilities() const { return target_.capabilities; }
  bool neuron() const { return capabilities().api == Api::kNeuron; }
  bool Has(const Op& op, Value first_input) const;
  bool Has(const Extension& extension, Value first_input);

  // The graph.

  Value Int(int32_t value);
  Value Uint(uint32_t value);
  Value Float(float value);
  Value Bool(bool value);
  Value Vector(const Ints& values, Shape shape = {});  // Of rank 1, unless a shape is given.
  Value Borrow(const void* data, Format format, Shape shape);
  Value PerChannel(Value weights, const float* scales, int channel_dim);
  Value Dequantized(Value constant);
  Value Omitted();
  Value Temporary(Format format, Shape shape);

  // Zeroed memory that lives as long as the graph.
  template <typename T>
  T* Allocate(size_t count) {
    return static_cast<T*>(AllocateBytes(count * sizeof(T)));
  }

  // The same elements in another shape. It costs nothing until an operation reads it.
  Value View(Value value, Shape shape);

  // Outputs come from Temporary().
  void Emit(const Op& op, ValueList inputs, ValueList outputs);
  void Emit(const Extension& extension, Values inputs, ValueList outputs);

  // Emits an operation with one output, by default in the format of the first input.
  Value Apply(const Op& op, ValueList inputs, Shape shape, std::optional<Format> format = {});
  Value Apply(const Extension& extension, const Values& inputs, Shape shape, Format format);

 private:
  void Check();
  void RefuseWith(const char* kind, std::string text);
  bool Avoided(const char* name) const;
  Format FormatOf(const TfLiteTensor& tensor, const char* role, int i);
  Value Read(int i);
  void Bind(Value value, int tensor, Format format);
  Value Scalar(OperandType type, uint32_t bits);
  void* AllocateBytes(size_t bytes);
  Value Resolve(Value value);
  uint32_t Use(Value value);
  void Append(const char* name, Code code, ValueList inputs, ValueList outputs);

  std::shared_ptr<Subgraph> subgraph_;
  Target& target_;
  Graph graph_;
  std::deque<Slot> slots_;
  std::vector<Slot*> operands_;  // The slots that entered the graph, in order.
  std::vector<Slot*> tensors_;   // Each TFLite tensor's latest value.
  std::vector<int> written_;     // Tensors, in order.
  std::map<uint64_t, Slot*> scalars_;

  Node node_{};
  const Row* row_ = nullptr;
  std::vector<Slot*> results_;  // The node's, until it is accepted.
  std::optional<Reason> refusal_;
};

}  // namespace neuron_delegate::ops

#endif  // NEURON_DELEGATE_NATIVE_OPS_BUILDER_H_
