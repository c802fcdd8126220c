#include "runtime/graph/operator.h"

#include <algorithm>

#include "runtime/graph/signature.h"

namespace bpte {

Planner planless(void (*kernel)(const Call&), bool (*applies)(const Call&)) {
  return [kernel, applies](const Call& call) -> Action {
    if (applies != nullptr && !applies(call)) return nullptr;
    return [kernel, &call] { kernel(call); };
  };
}

Action plan_call(const Call& call, bool allow_tuned) {
  const Operator& op = *call.node().op;
  if (op.shape) op.shape(call);
  bool has_work = std::ranges::any_of(signature_of(op).parameters(), &Signature::Parameter::mutated);
  for (int k = 0; k < call.output_count(); ++k) has_work |= call.output(k).numel() != 0;
  if (!has_work) return nullptr;
  if (allow_tuned && op.tuned) {
    if (Action action = op.tuned(call)) return action;
  }
  return [&op, &call] { op.reference(call); };
}

const Operator* find_operator(std::string_view name) {
  const std::span<const Operator> table = all_operators();
  const auto found = std::ranges::lower_bound(table, name, {}, &Operator::name);
  return found != table.end() && found->name == name ? &*found : nullptr;
}

}  // namespace bpte
