#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "runtime/core/error.h"
#include "runtime/graph/graph.h"

namespace bpte {

// A node's arguments as its kernel sees them. Their kinds were checked against the operator's signature at load.
// A tensor's `data` can change between runs, so a plan keeps the Call, never the pointer.
class Call {
 public:
  Call(Graph& graph, const Node& node) : graph_(&graph), node_(&node) {}

  const Node& node() const { return *node_; }
  int input_count() const { return static_cast<int>(node_->inputs.size()); }
  const Value& value(int i) const { return graph_->values[node_->inputs[i]]; }
  // False for None.
  bool has(int i) const { return value(i).kind != Value::Kind::kNone; }
  // A tensor whose contents are fixed and can be read at load. None counts as one.
  bool is_constant(int i) const { return !has(i) || value(i).is_constant_tensor(); }

  const Tensor& tensor(int i) const { return value(i).tensor; }
  const Tensor* optional_tensor(int i) const { return has(i) ? &tensor(i) : nullptr; }
  const Scalar& scalar(int i) const { return value(i).scalar; }
  int64_t integer(int i) const { return scalar(i).integer(); }
  int64_t integer_or(int i, int64_t fallback) const { return has(i) ? integer(i) : fallback; }
  double real(int i) const { return scalar(i).real(); }
  double real_or(int i, double fallback) const { return has(i) ? real(i) : fallback; }
  bool flag(int i) const { return scalar(i).flag(); }
  std::string_view text(int i) const { return value(i).text; }

  // None reads as an empty list.
  int list_size(int i) const { return static_cast<int>(value(i).items.size()); }
  const Value& item(int i, int k) const { return graph_->values[value(i).items[k]]; }
  Dims integers(int i) const;
  // Exactly `count` integers; a list of one stands for that many copies.
  Dims integers(int i, int count) const;
  // Argument i as a dimension of a tensor of `rank`.
  int dim(int i, int rank) const;

  int output_count() const { return static_cast<int>(node_->outputs.size()); }
  Value& output_value(int k = 0) const { return graph_->values[node_->outputs[k]]; }
  const Tensor& output(int k = 0) const { return output_value(k).tensor; }
  void resize(const Dims& sizes, int k = 0) const { output_value(k).resize(sizes); }

  // The node's own long-lived object, such as packed weights, which outlasts a change of shapes. `make` returns a
  // smart pointer to it and runs once.
  template <class T, class Make>
  T& cached(const Make& make) const {
    if (!cache_) cache_ = std::shared_ptr<T>(make());
    return *static_cast<T*>(cache_.get());
  }

 private:
  Graph* graph_;
  const Node* node_;
  mutable std::shared_ptr<void> cache_;
};

// Counts a negative dimension from the end. Rank 0 takes 0 and -1, as in PyTorch. Throws when it is out of range.
int wrap_dim(int64_t dim, int rank);

}  // namespace bpte
