#include "runtime/outline.h"

#include <algorithm>

#include "runtime/executor/method_info.h"
#include "runtime/executor/method_memory.h"
#include "runtime/graph/signature.h"
#include "runtime/loader/decode.h"
#include "runtime/passes/passes.h"

namespace bpte {

MethodOutline outline_method(Bytes pte, std::span<const DataFile> data_files, std::string_view name) {
  const ProgramFile file(pte, data_files);
  DecodedMethod decoded = decode_method(file, name);
  Graph& graph = decoded.graph;
  check_memory_plan(graph, physical_memory());
  MethodOutline outline{
      {.mutated_inputs = decoded.mutated_inputs, .reduced_precisions = describe_method(graph).reduced_precisions},
      std::move(decoded.instructions),
      {decoded.operators.begin(), decoded.operators.end()},
      {decoded.backends.begin(), decoded.backends.end()},
      file.method_names().front() == name};
  for (const ValueId id : graph.outputs) {
    const Value& output = graph.values[id];
    outline.output_dtypes.push_back(output.is_tensor() ? std::optional(output.tensor.dtype) : std::nullopt);
  }
  if (decoded.missing.empty()) recover_values(graph);
  const auto updates_in_place = [](const Node& node) { return !mutated_inputs(node).empty(); };
  // A Vulkan blob can hold a cache of its own.
  const auto keeps_cache = [](const Node& node) {
    return node.body && std::ranges::any_of(node.body->nodes, [](const Node& inner) {
             return inner.name.find("cache") != std::string::npos;
           });
  };
  outline.info.has_state = std::ranges::any_of(graph.values, &Value::is_state) ||
                           std::ranges::any_of(graph.nodes, keeps_cache) ||
                           (!decoded.missing.empty() && std::ranges::any_of(graph.nodes, updates_in_place));
  return outline;
}

}  // namespace bpte
