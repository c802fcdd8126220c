#pragma once

#include <xnnpack.h>

#include <limits>
#include <string_view>

#include "runtime/graph/call.h"

// XNNPACK's nodes in the value graph. Tensors are in memory order, so images are [batch, height, width, channels].
namespace bpte::xnnpack {

// Nodes of one form are stored, shaped and defined alike.
enum class Form : uint8_t {
  kUnary,
  kUnaryWithFactor,
  kApproxGelu,
  kCopy,
  kSoftmax,
  kGlobalAverage,
  kBinary,
  kBatchProduct,
  kLinear,
  kConvolution,
  kDepthwise,
  kTransposedConvolution,
  kAveragePooling,
  kMaxPooling,
  kIndexedPooling,
  kTranspose,
  kReshape,
  kSlice,
  kResize,
  kPad,
  kConcatenate,
};

struct NodeKind {
  std::string_view name;
  Form form;
  // An xnn_unary_operator or xnn_binary_operator; for kConcatenate, the number of inputs.
  int operation = 0;
};

// Null for a node that we cannot run.
const NodeKind* find_kind(std::string_view name);
inline const NodeKind& kind_of(const Call& call) { return *find_kind(call.node().name); }

// Every node has the same arguments.
enum Argument {
  kTensors,  // A list. Weights and bias follow the input; an absent bias is left out.
  kFirst,    // Integers: a window, a permutation, a shape, offsets, leading paddings or an axis.
  kSecond,   // Integers: a slice's sizes or trailing paddings.
  kFactor,   // An activation's parameter, or the padding value.
  kMin,
  kMax,
  kFlags,
};

// Positions in a window. Poolings stop after the dilations.
enum WindowField {
  // clang-format off
  kTop, kRight, kBottom, kLeft, kKernelY, kKernelX, kStrideY, kStrideX, kDilationY, kDilationX,
  kGroupInputs, kGroupOutputs, kGroups, kAdjustmentY, kAdjustmentX,
  // clang-format on
};

struct NodeSpec {
  std::vector<ValueId> tensors;
  std::vector<ValueId> outputs;
  uint32_t flags = 0;
  Dims first;
  Dims second;
  double factor = 0;
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
};

Node make_xnnpack_node(Graph& graph, std::string_view name, NodeSpec spec, int32_t origin);

// The sizes of the node's outputs. Throws unless the operands fit, which XNNPACK itself mostly takes on trust.
Dims output_sizes(const Call& call);

}  // namespace bpte::xnnpack
