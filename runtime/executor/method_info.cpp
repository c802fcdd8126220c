#include "runtime/executor/method_info.h"

#include <set>

#include "runtime/graph/operator.h"

namespace bpte {
namespace {

// An integer tensor alone means nothing: only a quantised operator or value makes it a reduced precision.
std::string_view quantized_precision(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (has("2bit")) return "int2";
  if (has("4bit") || has("q4gsw") || has("qcs4w")) return "int4";
  return has("quantize") || has("q8ta") || has("int8") ? "int8" : "";
}

void add_precisions(const Graph& graph, std::set<std::string_view>& precisions) {
  for (const Value& value : graph.values) {
    const DType part = real_part_of(value.tensor.dtype);
    if (value.is_tensor() && fits_f32(part) && part != DType::kF32) precisions.insert(name_of(part));
    if (value.quantization) precisions.insert(value.quantization->four_bit ? "int4" : "int8");
  }
  for (const Node& node : graph.nodes) {
    precisions.insert(quantized_precision(node.name));
    if (node.body) add_precisions(*node.body, precisions);
  }
}

}  // namespace

MethodInfo describe_method(const Graph& graph) {
  std::set<std::string_view> precisions;
  add_precisions(graph, precisions);
  precisions.erase("");
  std::set<std::string_view> not_in_stock;
  std::vector<std::string> accelerators;
  for (const Node& node : graph.nodes) {
    // By name, since an expanded operator's nodes keep its name and have other rows.
    const Operator* op = find_operator(node.name);
    if (op != nullptr && op->has(kNotInStock)) not_in_stock.insert(op->name);
    if (node.name.starts_with("cadence::")) accelerators = {"Cadence operators emulated on the CPU"};
  }
  return {.reduced_precisions = {precisions.begin(), precisions.end()},
          .operators_not_in_stock = {not_in_stock.begin(), not_in_stock.end()},
          .accelerators = accelerators};
}

}  // namespace bpte
