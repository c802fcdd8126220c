#include <algorithm>

#include "runtime/graph/operator.h"
#include "runtime/passes/passes.h"

namespace bpte {
namespace {

// A folded result stays in memory for good, so it must be small or no more than widened weights.
constexpr size_t kAlwaysSmall = size_t{4} << 20;
constexpr size_t kMostGrowth = 8;

bool fold_view(const Call& call) {
  const std::optional<Tensor> view = call.node().op->view(call);
  if (!view || view->sizes != call.output().sizes) return false;
  call.output_value().tensor = *view;
  return true;
}

bool fold_kernel(Graph& graph, const Call& call, bool allow_tuned) {
  size_t read = 0;
  size_t written = 0;
  graph.for_each_leaf(call.node().inputs, [&](ValueId id) { read += graph.values[id].capacity; });
  for (int k = 0; k < call.output_count(); ++k) written += call.output_value(k).capacity;
  if (written > std::max(kAlwaysSmall, kMostGrowth * read)) return false;
  for (int k = 0; k < call.output_count(); ++k) {
    call.output_value(k).tensor.data = graph.owned.emplace_back(call.output_value(k).capacity).data();
  }
  if (const Action action = plan_call(call, allow_tuned)) action();
  return true;
}

}  // namespace

void fold_constants(Graph& graph, bool allow_tuned) {
  const std::vector<bool> mutated = find_mutated(graph);
  const auto fold = [&](const Node& node) {
    if (node.op == nullptr || node.op->has(kImpure) || node.outputs.empty() || graph.is_dynamic(node)) return false;
    bool foldable = std::ranges::none_of(node.outputs, [&](ValueId id) { return mutated[id]; });
    graph.for_each_leaf(node.inputs, [&](ValueId id) {
      foldable &= !graph.values[id].is_tensor() || graph.values[id].is_constant_tensor();
    });
    if (!foldable) return false;
    try {
      const Call call(graph, node);
      const bool is_view = node.op->view != nullptr && fold_view(call);
      if (!is_view && (node.kind == Node::Kind::kView || !fold_kernel(graph, call, allow_tuned))) return false;
    } catch (const Error&) {
      return false;  // The node stays, and fails in its turn with its place named.
    }
    for (const ValueId id : node.outputs) graph.values[id].storage = Storage::kConstant;
    return true;
  };
  std::vector<Node> kept;
  kept.reserve(graph.nodes.size());
  for (Node& node : graph.nodes) {
    if (!fold(node)) kept.push_back(std::move(node));
  }
  graph.nodes = std::move(kept);
}

}  // namespace bpte
