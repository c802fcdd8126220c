#include "runtime/delegates/xnnpack/nodes.h"

#include <algorithm>
#include <array>
#include <utility>

namespace bpte::xnnpack {
namespace {

using enum Form;

constexpr auto kKinds = std::to_array<NodeKind>({
    {"xnnpack::Abs", kUnary, xnn_unary_abs},
    {"xnnpack::Add", kBinary, xnn_binary_add},
    {"xnnpack::ApproxGelu", kApproxGelu},
    {"xnnpack::ArgMaxPooling2d", kIndexedPooling},
    {"xnnpack::AvgPooling2d", kAveragePooling},
    {"xnnpack::BatchMatrixMultiply", kBatchProduct},
    {"xnnpack::Ceiling", kUnary, xnn_unary_ceiling},
    {"xnnpack::Clamp", kUnary, xnn_unary_clamp},
    {"xnnpack::Concatenate2", kConcatenate, 2},
    {"xnnpack::Concatenate3", kConcatenate, 3},
    {"xnnpack::Concatenate4", kConcatenate, 4},
    {"xnnpack::Concatenate5", kConcatenate, 5},
    {"xnnpack::Conv2d", kConvolution},
    {"xnnpack::ConvTranspose2d", kTransposedConvolution},
    {"xnnpack::Convert", kUnary, xnn_unary_convert},
    {"xnnpack::Copy", kCopy},
    {"xnnpack::Cos", kUnary, xnn_unary_cosine},
    {"xnnpack::DepthwiseConv2d", kDepthwise},
    {"xnnpack::Div", kBinary, xnn_binary_divide},
    {"xnnpack::ELU", kUnaryWithFactor, xnn_unary_elu},
    {"xnnpack::Exp", kUnary, xnn_unary_exp},
    {"xnnpack::Floor", kUnary, xnn_unary_floor},
    {"xnnpack::FullyConnected", kLinear},
    {"xnnpack::Gelu", kUnary, xnn_unary_gelu},
    {"xnnpack::GlobalAvgPooling2d", kGlobalAverage},
    {"xnnpack::Hardswish", kUnary, xnn_unary_hardswish},
    {"xnnpack::LeakyReLU", kUnaryWithFactor, xnn_unary_leaky_relu},
    {"xnnpack::Log", kUnary, xnn_unary_log},
    {"xnnpack::MaxPooling2d", kMaxPooling},
    {"xnnpack::Maximum", kBinary, xnn_binary_maximum},
    {"xnnpack::Minimum", kBinary, xnn_binary_minimum},
    {"xnnpack::Multiply", kBinary, xnn_binary_multiply},
    {"xnnpack::Negate", kUnary, xnn_unary_negate},
    {"xnnpack::PReLU", kBinary, xnn_binary_prelu},
    {"xnnpack::ReciprocalSquareRoot", kUnary, xnn_unary_reciprocal_square_root},
    {"xnnpack::Sigmoid", kUnary, xnn_unary_sigmoid},
    {"xnnpack::Sin", kUnary, xnn_unary_sine},
    {"xnnpack::Softmax", kSoftmax},
    {"xnnpack::Square", kUnary, xnn_unary_square},
    {"xnnpack::SquareRoot", kUnary, xnn_unary_square_root},
    {"xnnpack::StaticConstantPad", kPad},
    {"xnnpack::StaticReshape", kReshape},
    {"xnnpack::StaticResizeBilinear2D", kResize},
    {"xnnpack::StaticSlice", kSlice},
    {"xnnpack::StaticTranspose", kTranspose},
    {"xnnpack::Subtract", kBinary, xnn_binary_subtract},
    {"xnnpack::Tanh", kUnary, xnn_unary_tanh},
});
static_assert(std::ranges::is_sorted(kKinds, {}, &NodeKind::name));

const Dims& sizes_of(const Call& call, int k) { return call.item(kTensors, k).tensor.sizes; }

void check_bias(const Call& call, int64_t channels) {
  require(call.list_size(kTensors) < 3 || sizes_of(call, 2).product() == channels, "the bias does not have {} elements",
          channels);
}

Dims image_sizes(const Call& call) {
  require(sizes_of(call, 0).size() == 4, "shape {} is not a batch of images", sizes_of(call, 0));
  return sizes_of(call, 0);
}

Dims windowed_sizes(const Call& call, Form form) {
  Dims sizes = image_sizes(call);
  const Dims window = call.integers(kFirst);
  require(std::ranges::max(window) <= 1 << 24 &&
              *std::min_element(window.begin() + kKernelY, window.begin() + kDilationX + 1) >= 1,
          "the window {} is out of range", window);
  for (const int axis : {0, 1}) {
    const int64_t padding = axis == 0 ? window[kTop] + window[kBottom] : window[kLeft] + window[kRight];
    const int64_t extent = (window[kKernelY + axis] - 1) * window[kDilationY + axis] + 1;
    int64_t& size = sizes[1 + axis];
    require(size > 0 && (form == kTransposedConvolution || size + padding >= extent),
            "a window of {} does not fit size {}", extent, size);
    size = form == kTransposedConvolution
               ? (size - 1) * window[kStrideY + axis] + extent + window[kAdjustmentY + axis] - padding
               : (size + padding - extent) / window[kStrideY + axis] + 1;
  }
  if (call.list_size(kTensors) == 1) return sizes;

  const int64_t outputs = window[kGroups] * window[kGroupOutputs];
  const Dims weights = form == kDepthwise ? Dims{1, window[kKernelY], window[kKernelX], outputs}
                                          : Dims{outputs, window[kKernelY], window[kKernelX], window[kGroupInputs]};
  require(outputs > 0 && sizes[3] == window[kGroups] * window[kGroupInputs] &&
              (form != kDepthwise || window[kGroupInputs] == 1) && sizes_of(call, 1) == weights,
          "weights of shape {} do not fit an input of shape {}", sizes_of(call, 1), sizes_of(call, 0));
  check_bias(call, outputs);
  sizes[3] = outputs;
  return sizes;
}

Dims linear_sizes(const Call& call) {
  Dims sizes = sizes_of(call, 0);
  const Dims& weights = sizes_of(call, 1);
  const int outputs = (call.integer(kFlags) & XNN_FLAG_TRANSPOSE_WEIGHTS) != 0 ? 1 : 0;
  require(weights.size() == 2 && weights.product() > 0 && sizes.back() == weights[1 - outputs],
          "shapes {} and {} cannot be multiplied", sizes, weights);
  check_bias(call, weights[outputs]);
  sizes.back() = weights[outputs];
  return sizes;
}

Dims batch_product_sizes(const Call& call) {
  const Dims& a = sizes_of(call, 0);
  Dims b = sizes_of(call, 1);
  const bool are_matrices = a.size() >= 2 && b.size() >= 2;
  if (are_matrices && (call.integer(kFlags) & XNN_FLAG_TRANSPOSE_B) != 0) std::swap(b[b.size() - 2], b.back());
  require(are_matrices && a.back() == b[b.size() - 2], "shapes {} and {} cannot be multiplied", a, b);
  Dims sizes = broadcast_sizes(a.slice(0, a.size() - 2), b.slice(0, b.size() - 2));
  sizes.push_back(a[a.size() - 2]);
  sizes.push_back(b.back());
  return sizes;
}

// A 0 stands for the size that is left over.
Dims reshaped_sizes(const Call& call) {
  Dims sizes = call.integers(kFirst);
  const int64_t count = sizes_of(call, 0).product();
  checked_byte_count(DType::kU8, sizes);
  if (int64_t* inferred = std::ranges::find(sizes, 0); inferred != sizes.end() && std::ranges::count(sizes, 0) == 1) {
    *inferred = 1;
    *inferred = count / sizes.product();
  }
  require(sizes.product() == count, "shape {} cannot be viewed as {}", sizes_of(call, 0), call.integers(kFirst));
  return sizes;
}

Dims bordered_sizes(const Call& call, Form form) {
  Dims sizes = sizes_of(call, 0);
  const Dims first = call.integers(kFirst);
  const Dims second = call.integers(kSecond);
  require(first.size() == sizes.size() && second.size() == sizes.size(), "{} and {} do not fit shape {}", first, second,
          sizes);
  for (int d = 0; d < sizes.size(); ++d) {
    // A slice of size 0 is the whole dimension.
    const int64_t kept = second[d] != 0 ? second[d] : sizes[d];
    require(form == kPad || first[d] + kept <= sizes[d], "a slice of {} at {} does not fit shape {}", second, first,
            sizes_of(call, 0));
    sizes[d] = form == kPad ? first[d] + sizes[d] + second[d] : kept;
  }
  return sizes;
}

Dims concatenated_sizes(const Call& call) {
  Dims sizes = sizes_of(call, 0);
  const int axis = wrap_dim(call.integers(kFirst)[0], sizes.size());
  for (int k = 1; k < call.list_size(kTensors); ++k) {
    Dims part = sizes_of(call, k);
    const int64_t length = std::exchange(part[axis], sizes[axis]);
    require(part == sizes, "shape {} does not join {} along dim {}", sizes_of(call, k), sizes, axis);
    sizes[axis] += length;
  }
  return sizes;
}

}  // namespace

const NodeKind* find_kind(std::string_view name) {
  const auto* found = std::ranges::lower_bound(kKinds, name, {}, &NodeKind::name);
  return found != kKinds.end() && found->name == name ? found : nullptr;
}

Node make_xnnpack_node(Graph& graph, std::string_view name, NodeSpec spec, int32_t origin) {
  return {.name = std::string(name),
          .inputs = {graph.add_list(std::move(spec.tensors)), graph.add_integers(spec.first),
                     graph.add_integers(spec.second), graph.add_scalar(Scalar(spec.factor)),
                     graph.add_scalar(Scalar(spec.min)), graph.add_scalar(Scalar(spec.max)),
                     graph.add_scalar(Scalar(int64_t{spec.flags}))},
          .outputs = std::move(spec.outputs),
          .origin = origin};
}

Dims output_sizes(const Call& call) {
  const Form form = kind_of(call).form;
  switch (form) {
    case kBinary:
      return broadcast_sizes(sizes_of(call, 0), sizes_of(call, 1));
    case kBatchProduct:
      return batch_product_sizes(call);
    case kLinear:
      return linear_sizes(call);
    case kConvolution:
    case kDepthwise:
    case kTransposedConvolution:
    case kAveragePooling:
    case kMaxPooling:
    case kIndexedPooling:
      return windowed_sizes(call, form);
    case kGlobalAverage: {
      const Dims image = image_sizes(call);
      return (call.integer(kFlags) & XNN_FLAG_KEEP_DIMS) != 0 ? Dims{image[0], 1, 1, image[3]}
                                                              : Dims{image[0], image[3]};
    }
    case kResize:
      return {image_sizes(call)[0], call.integers(kFirst)[0], call.integers(kFirst)[1], image_sizes(call)[3]};
    case kTranspose:
      require(is_permutation(call.integers(kFirst), sizes_of(call, 0).size()), "{} is not an order of the dimensions",
              call.integers(kFirst));
      return call.item(kTensors, 0).tensor.permuted(call.integers(kFirst)).sizes;
    case kReshape:
      return reshaped_sizes(call);
    case kSlice:
    case kPad:
      return bordered_sizes(call, form);
    case kConcatenate:
      return concatenated_sizes(call);
    default:
      return sizes_of(call, 0);
  }
}

}  // namespace bpte::xnnpack
