#include "runtime/graph/graph.h"

#include <algorithm>
#include <utility>

#include "runtime/core/error.h"

namespace bpte {

void Value::resize(const Dims& sizes) {
  if (sizes == tensor.sizes) return;
  require(dynamic && sizes.size() == tensor.rank(), "the result has shape {} but the program declares {}", sizes,
          tensor.sizes);
  require(checked_byte_count(tensor.dtype, sizes) <= capacity,
          "the result has shape {}, which is past its bound of {} elements", sizes, capacity / size_of(tensor.dtype));
  tensor = Tensor::dense(tensor.dtype, sizes, order, tensor.data);
}

void Value::set_order(const Dims& new_order) {
  order = new_order;
  tensor = Tensor::dense(tensor.dtype, tensor.sizes, order, tensor.data);
}

ValueId Graph::add(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_scalar(const Scalar& scalar) { return add({.kind = Value::Kind::kScalar, .scalar = scalar}); }

ValueId Graph::add_string(std::string text) { return add({.kind = Value::Kind::kString, .text = std::move(text)}); }

ValueId Graph::add_list(std::vector<ValueId> items) {
  return add({.kind = Value::Kind::kList, .items = std::move(items)});
}

ValueId Graph::add_integers(std::span<const int64_t> integers) {
  std::vector<ValueId> items;
  items.reserve(integers.size());
  for (const int64_t integer : integers) items.push_back(add_scalar(Scalar(integer)));
  return add_list(std::move(items));
}

ValueId Graph::add_tensor(DType dtype, const Dims& sizes) {
  return add(make_tensor_value(dtype, sizes, Dims::iota(sizes.size())));
}

ValueId Graph::add_constant(DType dtype, const Dims& sizes) {
  const ValueId id = add_tensor(dtype, sizes);
  values[id].storage = Storage::kConstant;
  values[id].tensor.data = owned.emplace_back(values[id].capacity).data();
  return id;
}

const std::byte* Graph::aligned(Bytes bytes, DType dtype) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype) == 0) return bytes.data();
  return owned.emplace_back(bytes).data();
}

bool Graph::has_control_flow() const {
  return std::ranges::any_of(
      nodes, [](const Node& node) { return node.kind == Node::Kind::kMove || node.kind == Node::Kind::kJumpIfFalse; });
}

bool Graph::is_dynamic(const Node& node) const {
  bool dynamic = false;
  const auto note = [&](ValueId id) { dynamic |= values[id].dynamic; };
  for_each_leaf(node.inputs, note);
  for_each_leaf(node.outputs, note);
  return dynamic;
}

Value make_tensor_value(DType dtype, const Dims& sizes, const Dims& order) {
  verify(is_permutation(order, sizes.size()), "{} is not an order of the dimensions of shape {}", order, sizes);
  verify(std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }), "shape {} has a negative size", sizes);
  return {.kind = Value::Kind::kTensor,
          .tensor = Tensor::dense(dtype, sizes, order),
          .order = order,
          .capacity = checked_byte_count(dtype, sizes)};
}

std::string describe(const Node& node) { return fmt::format("instruction {} ({})", node.origin, node.name); }

}  // namespace bpte
