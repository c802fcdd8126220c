#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/graph/graph.h"

namespace bpte {

// An operator's parameters and results, parsed from "TYPE NAME, ... -> RESULTS".
//
// A TYPE is Tensor, int, float, bool, Scalar, str or Any (a tensor or a number). It may be followed by "[]" for a list,
// "?[]" for a list that can hold None, "?" where the whole argument can be None, and "!" for a tensor that the kernel
// changes in place. RESULTS is one of:
//   "Tensor, ..." or "Tensor[]"   out arguments, which a .pte follows with the return value
//   "Scalar"                      a number, in the last argument
//   "self"                        argument 0, changed in place
//   "view"                        the last argument, pointed into argument 0
//   "grown"                       argument 0 itself, which the kernel resizes
class Signature {
 public:
  enum class Results : uint8_t { kTensors, kTensorList, kScalar, kSelf, kView, kGrown };

  struct Parameter {
    std::string_view type;
    std::string_view name;
    Value::Kind kind;
    bool is_list;
    bool optional;
    bool optional_items;
    bool mutated;
  };

  explicit Signature(std::string_view text);

  std::span<const Parameter> parameters() const { return parameters_; }
  Results results() const { return results_; }
  // For kTensors.
  size_t tensor_result_count() const { return tensor_result_count_; }

  // Throws kInvalid, naming the parameter, unless `inputs` have the right count and kinds.
  void check_inputs(const Graph& graph, std::span<const ValueId> inputs) const;

 private:
  std::vector<Parameter> parameters_;
  Results results_ = Results::kTensors;
  size_t tensor_result_count_ = 0;
};

// Parsed on first use.
const Signature& signature_of(const Operator& op);

// The inputs that the node changes in place.
std::vector<ValueId> mutated_inputs(const Node& node);

// A node for one of the table's operators.
Node make_node(std::string_view name, std::vector<ValueId> inputs, std::vector<ValueId> outputs, int32_t origin);

}  // namespace bpte
