#include <algorithm>
#include <map>
#include <utility>

#include "runtime/core/error.h"
#include "runtime/graph/signature.h"
#include "runtime/passes/passes.h"

namespace bpte {
namespace {

using Address = std::pair<uint32_t, uint64_t>;

bool has_address(const Value& value) {
  return value.is_tensor() && value.storage == Storage::kPlanned && value.capacity != 0;
}

Address start_of(const Value& value) { return {value.arena, value.offset}; }

Address end_of(const Value& value) { return {value.arena, value.offset + value.capacity}; }

// Walks the nodes in order. A planned tensor that is read before anything has written it is either a view of the
// last tensor written at its address or, if nothing was written there, a mutable buffer.
class Recovery {
 public:
  explicit Recovery(Graph& graph)
      : graph_(graph),
        branches_(graph.has_control_flow()),
        defined_(graph.values.size()),
        self_contained_(!branches_) {}

  bool run() {
    graph_.for_each_leaf(graph_.inputs, [&](ValueId id) { define(id); });
    for (ValueId id = 0; id < std::ssize(defined_); ++id) {
      const Value& value = graph_.values[id];
      const bool declared_state = has_address(value) && !(value.initial.empty() && value.text.empty());
      if (declared_state && !defined_[id] && !latest_.contains(start_of(value))) define_state(id);
    }
    std::vector<Node> original = std::exchange(graph_.nodes, {});
    graph_.nodes.reserve(original.size() + original.size() / 4);
    std::vector<int32_t> moved_to;
    for (Node& node : original) {
      moved_to.push_back(static_cast<int32_t>(graph_.nodes.size()));
      if (starts_loop_carry(node)) define(node.inputs[0]);
      read(node.inputs, node.origin);
      for (const ValueId id : node.outputs) define(id);
      append(std::move(node));
    }
    moved_to.push_back(static_cast<int32_t>(graph_.nodes.size()));
    read(graph_.outputs, original.empty() ? 0 : original.back().origin);
    for (Node& node : graph_.nodes) {
      if (node.kind == Node::Kind::kJumpIfFalse) node.target = moved_to[node.target];
    }
    return self_contained_;
  }

 private:
  // scan fills its carries with copy_, which is no sign of state. Arena 2 is where shared state lies.
  bool starts_loop_carry(const Node& node) const {
    return branches_ && node.name == "aten::copy_" && !defined_[node.inputs[0]] &&
           graph_.values[node.inputs[0]].arena != 2;
  }

  void define(ValueId id) {
    const Value& value = graph_.values[id];
    if (!value.is_tensor()) return;
    self_contained_ &= !defined_[id];
    defined_[id] = true;
    if (has_address(value)) latest_[start_of(value)] = id;
  }

  void define_state(ValueId id) {
    graph_.values[id].is_state = true;
    define(id);
  }

  void append(Node node) {
    // Such a view is bound anew on every run.
    if (node.kind == Node::Kind::kView && (branches_ || graph_.is_dynamic(node)))
      graph_.values[node.outputs[0]].dynamic = true;
    graph_.nodes.push_back(std::move(node));
  }

  void read(std::span<const ValueId> ids, int32_t origin) {
    std::vector<ValueId> unwritten;
    graph_.for_each_leaf(ids, [&](ValueId id) {
      const Value& value = graph_.values[id];
      if (value.is_tensor() && !value.is_constant_tensor() && !defined_[id]) unwritten.push_back(id);
    });
    for (const ValueId id : unwritten) {
      if (!defined_[id]) explain(id, origin);
    }
  }

  void explain(ValueId id, int32_t origin) {
    const Value& value = graph_.values[id];
    if (value.capacity == 0) return;
    verify(has_address(value), "value {} is read but has no storage", id);
    const auto after = latest_.upper_bound(start_of(value));
    const ValueId base_id = after != latest_.begin() ? std::prev(after)->second : -1;
    if (base_id < 0 || end_of(graph_.values[base_id]) <= start_of(value)) return define_state(id);

    const Value& base = graph_.values[base_id];
    const Dims sizes = value.tensor.sizes;
    if (base.offset != value.offset || base.capacity != value.capacity || base.tensor.dtype != value.tensor.dtype ||
        !base.tensor.reshaped(sizes)) {
      self_contained_ = false;
      return;
    }
    // With branches any use may be the first to run, so each gets the node.
    defined_[id] = !branches_;
    append(make_node("executorch_prim::et_view.default", {base_id, graph_.add_integers(sizes)}, {id}, origin));
  }

  Graph& graph_;
  const bool branches_;
  std::vector<bool> defined_;
  std::map<Address, ValueId> latest_;
  bool self_contained_;
};

bool live_tensors_overlap(const Graph& graph) {
  std::map<Address, Lifetime> live;
  for (const Lifetime& lifetime : find_lifetimes(graph)) {
    const Value& value = graph.values[lifetime.owner];
    if (!has_address(value)) continue;
    auto other = live.lower_bound(start_of(value));
    if (other != live.begin() && end_of(graph.values[std::prev(other)->second.owner]) > start_of(value)) --other;
    for (; other != live.end() && other->first < end_of(value); other = live.erase(other)) {
      if (other->second.last >= lifetime.first) return true;
    }
    live.emplace(start_of(value), lifetime);
  }
  return false;
}

}  // namespace

bool recover_values(Graph& graph) { return Recovery(graph).run() && !live_tensors_overlap(graph); }

}  // namespace bpte
