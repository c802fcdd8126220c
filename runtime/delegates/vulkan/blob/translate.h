#pragma once

#include <string_view>
#include <vector>

#include "runtime/graph/graph.h"

// From the operators of a blob to rows of the operator table.
namespace bpte::vulkan {

// One operation of a blob. Its value ids exist, and nothing else about it is checked yet.
struct Operation {
  Graph& graph;
  std::string_view name;
  int32_t id;
  std::vector<ValueId> arguments;
  std::vector<ValueId> results;

  // These throw kInvalid for an argument that is missing or of another kind. Adding values moves the existing ones,
  // so they give copies.
  ValueId argument(size_t i) const;
  bool has(size_t i) const { return graph.values[argument(i)].kind != Value::Kind::kNone; }
  Tensor tensor(size_t i) const;
  Scalar scalar(size_t i) const;
  ValueId result(size_t k = 0) const;
  ValueId integer(int64_t value) const { return graph.add_scalar(Scalar(value)); }

  // Adds a node. Inputs past the row's last parameter are dropped: they are the dtype, layout and device.
  void emit(std::string_view row, std::vector<ValueId> inputs, std::vector<ValueId> outputs) const;
};

struct Translation {
  std::string_view name;
  std::string_view row;
  // Null where the arguments are the row's.
  void (*translate)(const Operation&, std::string_view row) = nullptr;
};

std::span<const Translation> quantized_translations();

// Adds the operation's nodes. Throws kUnsupported, with its name, if it has no GPU form.
void translate(const Operation& operation);

}  // namespace bpte::vulkan
