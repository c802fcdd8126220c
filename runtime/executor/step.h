#pragma once

#include <memory>
#include <vector>

#include "runtime/graph/backend.h"
#include "runtime/graph/operator.h"
#include "runtime/program.h"

namespace bpte {

Argument argument_of(const Value& value);

// One node made ready to run. Its plan refers to it, so it never moves.
class Step {
 public:
  Step(Graph& graph, const Node& node, bool allow_tuned);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  // Does all that can be done at load. `compiler` is for a delegate node.
  void prepare(DelegateCompiler* compiler);
  // False for a jump that is taken.
  bool run();

  const Node& node() const { return call_.node(); }
  // True for a view that was bound for good at load.
  bool is_settled() const { return node().kind == Node::Kind::kView && !dynamic_; }
  Delegate* delegate() const { return delegate_.get(); }

 private:
  void bind_view() const;
  void move_value() const;
  bool condition() const;
  void replan_if_changed();
  void record_metadata(std::vector<int64_t>& record) const;

  Graph& graph_;
  Call call_;
  bool allow_tuned_;
  bool dynamic_;
  Action action_;
  std::unique_ptr<Delegate> delegate_;
  // The dynamic sizes, strides and scalars that `action_` was planned for, and room to gather the present ones.
  std::vector<int64_t> planned_for_;
  std::vector<int64_t> present_;
};

}  // namespace bpte
