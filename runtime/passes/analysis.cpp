#include <algorithm>
#include <numeric>

#include "runtime/graph/signature.h"
#include "runtime/passes/passes.h"

namespace bpte {

std::vector<ValueId> find_owners(const Graph& graph) {
  std::vector<ValueId> owners(graph.values.size());
  std::iota(owners.begin(), owners.end(), 0);
  for (const Node& node : graph.nodes) {
    if (node.kind == Node::Kind::kView) owners[node.outputs[0]] = owners[node.inputs[0]];
  }
  return owners;
}

std::vector<bool> find_mutated(const Graph& graph) {
  const std::vector<ValueId> owners = find_owners(graph);
  std::vector<bool> mutated(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : mutated_inputs(node)) mutated[owners[id]] = true;
  }
  for (size_t id = 0; id < mutated.size(); ++id) mutated[id] = mutated[owners[id]];
  return mutated;
}

std::vector<int> count_reads(const Graph& graph) {
  std::vector<int> reads(graph.values.size());
  const auto count = [&](ValueId id) { ++reads[id]; };
  for (const Node& node : graph.nodes) graph.for_each_leaf(node.inputs, count);
  graph.for_each_leaf(graph.outputs, count);
  return reads;
}

std::vector<Lifetime> find_lifetimes(const Graph& graph) {
  const std::vector<ValueId> owners = find_owners(graph);
  const int end = static_cast<int>(graph.nodes.size());
  std::vector<Lifetime> lifetimes;
  std::vector<int> position(graph.values.size(), -1);
  int now = -1;
  const auto touch = [&](ValueId id) {
    const Value& owner = graph.values[owners[id]];
    if (!owner.is_tensor() || owner.storage == Storage::kConstant) return;
    int& at = position[owners[id]];
    if (at < 0) {
      at = static_cast<int>(lifetimes.size());
      lifetimes.push_back({owners[id], now, now});
    }
    lifetimes[at].last = owner.is_state ? end : now;
  };
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph.values[id].is_state) touch(id);
  }
  graph.for_each_leaf(graph.inputs, touch);
  for (now = 0; now < end; ++now) {
    graph.for_each_leaf(graph.nodes[now].inputs, touch);
    graph.for_each_leaf(graph.nodes[now].outputs, touch);
  }
  graph.for_each_leaf(graph.outputs, touch);
  return lifetimes;
}

}  // namespace bpte
