#include "neuron_delegate/native/delegate/planner.h"

#include <strings.h>

#include <algorithm>

namespace neuron_delegate {
namespace {

// Each round of compiling finds the nodes of one op that the compiler refuses.
constexpr int kMostRounds = 12;

}  // namespace

Status Planner::Plan(std::vector<Partition>& partitions) {
  std::vector<Partition> done;  // Kept from round to round, since a compile can take minutes.
  for (int round = 1;; ++round) {
    Survey();
    partitions.clear();
    std::vector<int> culprits;
    Status status;
    for (Subset& subset : Divide()) {
      Partition partition{std::move(subset), nullptr};
      for (Partition& earlier : done) {
        if (earlier.program && earlier.subset.nodes == partition.subset.nodes) {
          partition.program = std::move(earlier.program);
        }
      }
      if (!partition.program) status = Compile(partition, culprits);
      if (!status.ok()) break;
      partitions.push_back(std::move(partition));
    }
    if (status.ok()) return {};
    if (culprits.empty() || round == kMostRounds) return status;

    for (Partition& partition : partitions) done.push_back(std::move(partition));
    for (const int node : culprits) {
      blamed_[node] = status.message();
      if (const char* name = first_operations_[node]) lowerer_.Avoid(node, name);
    }
  }
}

// Asks the runtime until it takes all that is left.
void Planner::Survey() {
  const auto& all = nodes_.plan();
  const size_t node_count = all.empty() ? 0 : *std::max_element(all.begin(), all.end()) + 1;
  for (bool settled = false; !settled;) {
    surveyed_ = nullptr;
    survey_ = lowerer_.Survey();
    first_operations_.assign(node_count, nullptr);
    for (const Operation& operation : survey_.graph.operations) {
      if (!first_operations_[operation.node]) first_operations_[operation.node] = operation.name;
    }
    if (survey_.graph.operations.empty()) break;
    surveyed_ = std::make_unique<Program>(session_, runtime_, std::move(survey_.graph));
    Model& model = surveyed_->model();
    Status asked = model.Build(session_.settings(runtime_).fp16);
    if (asked.ok()) asked = model.AskSupport();
    for (const Operation* refused : model.refused()) lowerer_.Avoid(refused->node, refused->name);
    settled = model.refused().empty();
    if (settled && !asked.ok()) {  // The compile will tell.
      session_.report.Note(
          StrCat("cannot ask ", runtime_.name(), " which ops it takes: ", asked.message()));
      surveyed_ = nullptr;
    }
  }
  roles_.assign(node_count, kCpu);
  for (const int node : survey_.lowered) roles_[node] = kLowered;
  for (const int node : survey_.folded) roles_[node] = kFolded;
}

void Planner::KeepNamedNodes() {
  for (const std::string_view each : Split(session_.options->cpu_ops, ',')) {
    const std::string name(each);
    bool found = false;
    for (const int node : nodes_.plan()) {
      if (strcasecmp(nodes_.Op(node).c_str(), name.c_str()) != 0) continue;
      Keep(node, "option", "cpu_ops names it");
      found = true;
    }
    if (main_ && !found) session_.report.Note(StrCat("cpu_ops: the main subgraph has no ", name));
  }
  if (!main_ || !*session_.options->cpu_nodes) return;
  bool found = false;
  for (const int node : nodes_.plan()) {
    if (!session_.options.KeepsOnCpu(node)) continue;
    Keep(node, "option", "cpu_nodes names it");
    found = true;
  }
  if (!found) session_.report.Note("cpu_nodes: the main subgraph has none of those nodes");
}

// Taking nodes away can split or join the other partitions, hence the loop.
std::vector<Subset> Planner::Divide() {
  kept_.clear();
  KeepNamedNodes();
  const size_t most = session_.options->max_partitions;
  const size_t least = session_.options->min_nodes_per_partition;
  for (;;) {
    Claim();
    std::vector<Subset> subsets = nodes_.Divide(claimed_);
    std::multimap<size_t, std::vector<int>, std::greater<>> by_size;
    for (const Subset& subset : subsets) {
      if (auto nodes = Lowered(subset.nodes); !nodes.empty()) by_size.emplace(nodes.size(), nodes);
    }
    const size_t kept_before = kept_.size();
    size_t rank = 0;
    for (const auto& [size, nodes] : by_size) {
      const bool surplus = most > 0 && ++rank > most;
      if (size >= least && !surplus) continue;
      for (const int node : nodes) {
        Keep(node, "partition",
             size < least ? StrCat("its partition is below min_nodes_per_partition (", least, ")")
                          : StrCat("its partition is beyond max_partitions (", most, ")"));
      }
    }
    if (kept_.size() == kept_before) return subsets;
  }
}

// Claims the lowered nodes, and the folded ones whose results no node on the CPU reads.
void Planner::Claim() {
  claimed_.clear();
  std::vector<char> read_on_cpu(nodes_.context()->tensors_size);
  bool computes = false;
  for (auto each = nodes_.plan().rbegin(); each != nodes_.plan().rend(); ++each) {
    const TfLiteNode& node = *nodes_[*each].node;
    const bool needed_on_cpu =
        roles_[*each] == kFolded &&
        std::any_of(node.outputs->data, node.outputs->data + node.outputs->size,
                    [&](int tensor) { return tensor >= 0 && read_on_cpu[tensor]; });
    if (roles_[*each] != kCpu && !needed_on_cpu && !kept_.count(*each)) {
      claimed_.push_back(*each);
      computes |= roles_[*each] == kLowered;
      continue;
    }
    for (const int tensor : ToVector(node.inputs)) {
      if (tensor >= 0) read_on_cpu[tensor] = true;
    }
  }
  if (!computes) claimed_.clear();
  std::reverse(claimed_.begin(), claimed_.end());
}

std::vector<int> Planner::Lowered(const std::vector<int>& nodes) const {
  std::vector<int> lowered;
  for (const int node : nodes) {
    if (roles_[node] == kLowered) lowered.push_back(node);
  }
  return lowered;
}

void Planner::Keep(int node, const char* kind, std::string reason) {
  if (roles_[node] == kCpu) return;
  kept_.emplace(node, Refusal{node, nodes_.Op(node), kind, std::move(reason)});
}

std::vector<Refusal> Planner::Refusals() const {
  std::map<int, Refusal> by_node = kept_;
  for (Refusal refusal : survey_.refusals) {
    if (const auto blamed = blamed_.find(refusal.node); blamed != blamed_.end()) {
      refusal.reason = StrCat("it does not compile: ", blamed->second);
    }
    by_node.emplace(refusal.node, std::move(refusal));
  }
  std::vector<char> claimed(roles_.size());
  for (const int node : claimed_) claimed[node] = true;
  for (const int node : survey_.folded) {
    if (claimed[node]) continue;
    by_node.emplace(node, Refusal{node, nodes_.Op(node), "partition",
                                  "its result is a constant that is needed on the CPU"});
  }
  std::vector<Refusal> refusals;
  for (auto& [node, refusal] : by_node) refusals.push_back(std::move(refusal));
  return refusals;
}

Status Planner::MakeProgram(Partition& partition, std::vector<int>& culprits) {
  const auto& [nodes, inputs, outputs] = partition.subset;
  std::unique_ptr<Program> surveyed = std::move(surveyed_);
  if (surveyed && nodes.size() == nodes_.plan().size()) {
    std::vector<int> written;
    for (const Port& port : surveyed->graph().outputs) {
      if (!nodes_.context()->tensors[port.tensor].is_variable) written.push_back(port.tensor);
    }
    if (std::is_permutation(written.begin(), written.end(), outputs.begin(), outputs.end())) {
      partition.program = std::move(surveyed);
      return {};
    }
  }
  surveyed = nullptr;
  Lowering lowering = lowerer_.Lower(nodes, outputs);
  for (const Refusal& refusal : lowering.refusals) culprits.push_back(refusal.node);
  if (!culprits.empty()) return Status(lowering.refusals[0].reason);
  partition.program = std::make_unique<Program>(session_, runtime_, std::move(lowering.graph));
  return {};
}

Status Planner::Compile(Partition& partition, std::vector<int>& culprits) {
  const std::vector<int> nodes = Lowered(partition.subset.nodes);
  for (bool retried = false;; retried = true) {
    NEURON_RETURN_IF_ERROR(MakeProgram(partition, culprits));
    if (!partition.program->computes()) return {};

    std::unique_ptr<CacheEntry> cache;
    NEURON_RETURN_IF_ERROR(session_.OpenCache(runtime_, partition.program->graph(), cache));
    if (cache && !cache->refused().empty()) {
      for (const int node : cache->refused()) {
        if (std::count(nodes.begin(), nodes.end(), node) > 0) culprits.push_back(node);
      }
      if (!culprits.empty()) return Error("the cache records that it failed before");
    }
    Status status = partition.program->Compile(cache.get());
    compiled_any_ |= status.ok();
    if (status.ok()) return {};

    partition.program = nullptr;
    bool alone = false;
    culprits = Blame(nodes, alone);
    if (alone || retried || culprits.empty()) {
      if (cache && alone) cache->RecordRefused(culprits);
      return status;
    }
    // Its parts compile, so the failure may have been a passing one.
    session_.report.Note(StrCat("compiling again after ", status.message()));
    culprits.clear();
  }
}

// A runtime does not say which operation made a compile fail, so this halves the nodes until one is
// left. It returns that one, and the others of its op that also fail `alone`. If two halves fail
// only together, it returns the node between them. If nothing compiles, no node is to blame.
std::vector<int> Planner::Blame(const std::vector<int>& nodes, bool& alone) {
  std::vector<int> suspects = nodes;
  while (suspects.size() > 1) {
    const auto middle = suspects.begin() + suspects.size() / 2;
    std::vector<int> first(suspects.begin(), middle), second(middle, suspects.end());
    if (!Compiles(first)) {
      suspects = std::move(first);
    } else if (!Compiles(second)) {
      suspects = std::move(second);
    } else {
      return {*middle};
    }
  }
  if (Compiles(suspects)) return suspects;
  if (!AnythingCompiles()) return {};
  alone = true;
  const std::string op = nodes_.Op(suspects[0]);
  for (const int node : nodes) {
    if (node != suspects[0] && nodes_.Op(node) == op && !Compiles({node})) {
      suspects.push_back(node);
    }
  }
  return suspects;
}

bool Planner::Compiles(const std::vector<int>& nodes) {
  std::vector<char> unread(nodes_.context()->tensors_size);
  for (const int index : nodes) {
    const TfLiteNode& node = *nodes_[index].node;
    for (const int tensor : ToVector(node.inputs)) {
      if (tensor >= 0) unread[tensor] = false;
    }
    for (const int tensor : ToVector(node.outputs)) {
      if (tensor >= 0) unread[tensor] = true;
    }
  }
  std::vector<int> outputs;
  for (size_t tensor = 0; tensor < unread.size(); ++tensor) {
    if (unread[tensor]) outputs.push_back(tensor);
  }
  Lowering lowering = lowerer_.Lower(nodes, outputs);
  if (!lowering.refusals.empty()) return false;
  Program program(session_, runtime_, std::move(lowering.graph));
  if (!program.computes()) return true;
  const bool compiles = program.Compile(nullptr).ok();
  compiled_any_ |= compiles;
  return compiles;
}

// Tells a refused op from a bad compile option or a dead driver, by trying one node of each op.
bool Planner::AnythingCompiles() {
  std::vector<std::string> tried;
  for (const int node : survey_.lowered) {
    if (compiled_any_) break;
    std::string op = nodes_.Op(node);
    if (std::count(tried.begin(), tried.end(), op) > 0) continue;
    tried.push_back(std::move(op));
    Compiles({node});
  }
  return compiled_any_;
}

}  // namespace neuron_delegate
