#include "runtime/delegates/vulkan/forms/forms.h"
#include "runtime/delegates/vulkan/forms/gemm.h"
#include "runtime/delegates/vulkan/forms/image.h"
#include "runtime/kernels/spatial/convolution.h"
#include "runtime/kernels/vulkan/packed_matrix.h"

// Matrix products and convolutions.
namespace bpte::vulkan {
namespace {

using namespace glsl;

// Wider depthwise windows would take too many registers.
constexpr int64_t kWidestDepthwise = 15;

// A constant bias is packed with the weights. Any other is added afterwards.
bool is_packed_bias(const Tensor* bias) { return bias != nullptr && !Encoder::is_resident(*bias) && bias->rank() <= 1; }

// [..., k] as [1, rows, k].
Tensor as_rows(Encoder& encoder, const Tensor& tensor) {
  return reshape(encoder, tensor, {1, tensor.sizes.product(0, tensor.rank() - 1), tensor.sizes.back()});
}

// beta * addend + alpha * (a b), where b is a matrix.
void give_product(Encoder& encoder, const Call& call, const Tensor& a, const Tensor& b, const Tensor* addend,
                  double beta = 1, double alpha = 1) {
  const DType dtype = call.output().dtype;
  const bool is_bias = is_packed_bias(addend) && addend->numel() == b.sizes[1] && beta == 1 && alpha == 1;
  Tensor result = *multiply_matrices(encoder, dtype, as_rows(encoder, a), b.unsqueezed(0), is_bias ? addend : nullptr)
                       .reshaped(call.output().sizes);
  if (alpha != 1) result = compute(encoder, dtype, {kMul, result, alpha});
  if (addend != nullptr && !is_bias && beta != 0)
    result = compute_or_fuse(encoder, dtype, {kAdd, result, *addend, {}, Scalar(beta)});
  call.output_value().tensor = result;
}

void linear(Encoder& encoder, const Call& call) {
  const Tensor& weight = call.tensor(1);
  give_product(encoder, call, call.tensor(0), weight.rank() == 1 ? weight.unsqueezed(1) : weight.transposed(0, 1),
               call.optional_tensor(2));
}

void packed_linear(Encoder& encoder, const Call& call) {
  const Tensor from = as_rows(encoder, call.tensor(0));
  const PackedMatrix matrix(call, from.sizes[2]);
  if (matrix.group_size != matrix.columns && matrix.group_size % 4 != 0)
    fail(Fault::kUnsupported, "groups of {} weights, which is not a multiple of 4", matrix.group_size);
  const bool is_int8 = matrix.packing == Packing::kInt8;
  const Tensor bytes = matrix.bytes.narrowed(1, 0, divide_up(matrix.columns, is_int8 ? 1 : 2));
  Weights weights{bytes.unsqueezed(1).unsqueezed(1).unsqueezed(0), matrix.scales.unsqueezed(0)};
  weights.scale_span = round_up(matrix.group_size, 4);
  if (call.has(5)) weights.bias = call.tensor(5).unsqueezed(0);
  if (!is_int8)
    weights.nibbles = matrix.packing == Packing::kLowNibbleFirst ? kWeightsLowNibbleFirst : kWeightsHighNibbleFirst;
  const Tensor to = *make_output(encoder, call).reshaped({1, from.sizes[1], bytes.sizes[0]});
  multiply(encoder, {to, from.unsqueezed(2).unsqueezed(2), weights});
}

// [first, channels, ...] with two spatial dimensions, and with its dimension `dim` as (groups, rest).
Tensor in_groups(Tensor tensor, int dim, int64_t groups) {
  if (tensor.rank() == 3) tensor = tensor.unsqueezed(2);
  Dims sizes = tensor.sizes;
  sizes[dim] /= groups;
  sizes.insert(dim, groups);
  return *tensor.reshaped(sizes);
}

Product describe_convolution(const Call& call, const Convolution& c, const Tensor& out) {
  const WindowAxis& x = c.window.axes[2];
  const bool is_depthwise =
      !c.transposed && c.groups > 1 && c.wide_channels == 1 && c.narrow_channels == 1 && x.extent() <= kWidestDepthwise;
  const int64_t groups = is_depthwise ? 1 : c.groups;
  const int64_t channels = out.sizes[1];
  const Dims per_column{groups, channels / groups};
  Product product{
      {out.dtype, {groups, out.numel() / channels, channels / groups}, {channels / groups, channels, 1}, out.data},
      in_groups(call.tensor(Convolution::kInput), 1, groups).permuted({1, 0, 3, 4, 2}),
      {in_groups(call.tensor(Convolution::kWeight), 0, groups)
           .permuted(c.transposed ? Dims{0, 2, 3, 4, 1} : Dims{0, 1, 3, 4, 2})},
      c.transposed ? kTransposedWindow : kWindow,
      axis_of(c.window.axes[1]),
      axis_of(x),
      is_depthwise};
  if (c.transposed) {
    for (Axis* axis : {&product.y, &product.x}) std::swap(axis->size, axis->out_size);
  }
  // A pointwise convolution is a plain product of its pixels.
  const Dims& sizes = product.from.sizes;
  const auto pixels = product.from.reshaped({groups, sizes.product(1, 4), 1, 1, sizes[4]});
  const auto is_pointwise = [](const Axis& axis) { return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0; };
  if (!is_depthwise && pixels && is_pointwise(product.y) && is_pointwise(product.x) &&
      sizes.product(1, 4) == product.to.sizes[1]) {
    product.from = *pixels;
    product.windowing = kNoWindow;
  }
  const Tensor* bias = call.optional_tensor(Convolution::kBias);
  if (is_packed_bias(bias)) product.weights.bias = bias->reshaped(per_column);
  if (call.input_count() > Convolution::kScale && call.has(Convolution::kScale))
    product.weights.scales = call.tensor(Convolution::kScale).reshaped(per_column)->unsqueezed(2);
  return product;
}

void convolution(Encoder& encoder, const Call& call) {
  Tensor result = make_output(encoder, call, 0, channels_last_order(call.output().rank()));
  multiply(encoder, describe_convolution(call, Convolution(call), result));
  if (const Tensor* bias = call.optional_tensor(Convolution::kBias); bias != nullptr && !is_packed_bias(bias)) {
    Dims sizes = Dims::filled(result.rank(), 1);
    sizes[1] = bias->numel();
    result = compute(encoder, result.dtype, {kAdd, result, *bias->reshaped(sizes), {}, Scalar(1.0)});
  }
  if (call.input_count() > Convolution::kScale) {
    const Map clamp{kClamp, result, {}, {}, call.scalar(Convolution::kScale + 1), call.scalar(Convolution::kScale + 2)};
    result = compute_or_fuse(encoder, result.dtype, clamp);
  }
  call.output_value().tensor = result;
}

}  // namespace

void add_product_forms(FormTable& table) {
  table.insert({
      {"aten::mm.out", [](Encoder& encoder,
                          const Call& call) { give_product(encoder, call, call.tensor(0), call.tensor(1), nullptr); }},
      {"aten::addmm.out",
       [](Encoder& encoder, const Call& call) {
         give_product(encoder, call, call.tensor(1), call.tensor(2), &call.tensor(0), call.real(3), call.real(4));
       }},
      {"aten::bmm.out",
       [](Encoder& encoder, const Call& call) {
         call.output_value().tensor = multiply_matrices(encoder, call.output().dtype, call.tensor(0), call.tensor(1));
       }},
      {"aten::linear.out", linear},
      {"et_vk::packed_linear", packed_linear},
      {"aten::convolution.out", convolution},
      {"bpte::fused_convolution", convolution},
  });
}

}  // namespace bpte::vulkan
