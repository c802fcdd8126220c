#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/graph/call.h"

namespace bpte {

using Kernel = std::function<void(const Call&)>;

// One node's work for its current shapes. It allocates nothing once it has run once.
using Action = std::function<void()>;

// Makes an Action, or none where the reference kernel should run. It is called at load, and again whenever a
// shape, a stride or a scalar argument changes. The Call outlives the Action.
using Planner = std::function<Action(const Call&)>;

// The result as a view of argument 0, or nothing where these strides do not allow one.
using ViewFunction = std::optional<Tensor> (*)(const Call&);

enum Trait : unsigned {
  kNotInStock = 1U << 0,     // Stock ExecuTorch 1.6 has no kernel for it.
  kShapeFromData = 1U << 1,  // The shape function reads tensor contents, so it runs on every execution.
  kImpure = 1U << 2,         // Random, or it means something to the memory plan: never folded or removed.
  kKeepsLayout = 1U << 3,    // Fastest when the output is laid out as the inputs are.
  kChannelsLast = 1U << 4,   // Fastest with a channels-last output.
  kInternal = 1U << 5,       // Made by the runtime; no .pte may name it.
  kReadsMemory = 1U << 6,    // The result depends on the layout that the program declares for the inputs.
};

// One row of the operator table. Kernels take inputs and outputs of any strides, and are not called when every
// output is empty.
struct Operator {
  std::string_view name;
  // "Tensor self, int[]? dims -> Tensor, Tensor". See Signature.
  std::string_view signature;
  // Checks all that does not depend on tensor contents, and resizes the outputs.
  Kernel shape;
  // Plain loops for every dtype.
  Kernel reference;
  Planner tuned;
  unsigned traits = 0;
  ViewFunction view = nullptr;
  // For an operator that is other rows in sequence: appends their nodes to the graph, at load, in place of its own.
  void (*expand)(Graph& graph, const Node& node) = nullptr;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

using OperatorTable = std::vector<Operator>;

// A Planner for a kernel that needs no plan. Without `applies` it serves every call.
Planner planless(void (*kernel)(const Call&), bool (*applies)(const Call&) = nullptr);

// Runs the node's shape function and gives its work for the present shapes: tuned if allowed and there is such a
// form, and none if every output is empty.
Action plan_call(const Call& call, bool allow_tuned);

// Every operator, sorted by name.
std::span<const Operator> all_operators();
const Operator* find_operator(std::string_view name);

}  // namespace bpte
