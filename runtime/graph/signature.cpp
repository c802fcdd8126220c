#include "runtime/graph/signature.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "runtime/graph/operator.h"

namespace bpte {
namespace {

Signature::Parameter parse_parameter(std::string_view text) {
  const std::string_view type = text.substr(0, text.find(' '));
  const auto has = [&](std::string_view part) { return type.find(part) != std::string_view::npos; };
  const Value::Kind kind = has("Tensor") ? Value::Kind::kTensor
                           : has("str")  ? Value::Kind::kString
                                         : Value::Kind::kScalar;
  return {type, text.substr(type.size() + 1), kind, has("[]"), type.ends_with('?'), has("?[]"), has("!")};
}

bool fits(const Graph& graph, const Value& value, const Signature::Parameter& parameter) {
  if (value.kind == Value::Kind::kNone) return parameter.optional;
  if (!parameter.is_list)
    return value.kind == parameter.kind || (value.is_tensor() && parameter.type.starts_with("Any"));
  return value.kind == Value::Kind::kList && std::ranges::all_of(value.items, [&](ValueId id) {
           const Value::Kind kind = graph.values[id].kind;
           return kind == parameter.kind || (kind == Value::Kind::kNone && parameter.optional_items);
         });
}

}  // namespace

Signature::Signature(std::string_view text) {
  const size_t arrow = text.find(" -> ");
  for (size_t start = 0; start < arrow;) {
    const size_t end = std::min(text.find(", ", start), arrow);
    parameters_.push_back(parse_parameter(text.substr(start, end - start)));
    start = end + 2;
  }
  const std::string_view results = text.substr(arrow + 4);
  if (results == "Tensor[]") results_ = Results::kTensorList;
  if (results == "Scalar") results_ = Results::kScalar;
  if (results == "self") results_ = Results::kSelf;
  if (results == "view") results_ = Results::kView;
  if (results == "grown") results_ = Results::kGrown;
  tensor_result_count_ = static_cast<size_t>(std::ranges::count(results, ',')) + 1;
}

void Signature::check_inputs(const Graph& graph, std::span<const ValueId> inputs) const {
  verify(inputs.size() == parameters_.size(), "it has {} arguments and takes {}", inputs.size(), parameters_.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    verify(fits(graph, graph.values[inputs[i]], parameter), "argument '{}' is not of type {}", parameter.name,
           parameter.type);
  }
}

const Signature& signature_of(const Operator& op) {
  static std::unordered_map<const Operator*, Signature> parsed;
  return parsed.try_emplace(&op, op.signature).first->second;
}

std::vector<ValueId> mutated_inputs(const Node& node) {
  std::vector<ValueId> mutated;
  if (node.kind != Node::Kind::kOperator || node.op == nullptr) return mutated;
  const auto parameters = signature_of(*node.op).parameters();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].mutated) mutated.push_back(node.inputs[i]);
  }
  return mutated;
}

Node make_node(std::string_view name, std::vector<ValueId> inputs, std::vector<ValueId> outputs, int32_t origin) {
  const Operator* op = find_operator(name);
  if (op == nullptr) fail(Fault::kUnsupported, "operator {}", name);
  return {.kind = signature_of(*op).results() == Signature::Results::kView ? Node::Kind::kView : Node::Kind::kOperator,
          .name = std::string(name),
          .op = op,
          .inputs = std::move(inputs),
          .outputs = std::move(outputs),
          .origin = origin};
}

}  // namespace bpte
