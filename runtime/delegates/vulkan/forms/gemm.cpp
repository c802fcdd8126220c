#include "runtime/delegates/vulkan/forms/gemm.h"

#include <algorithm>

#include "runtime/kernels/families.h"

namespace bpte::vulkan {
namespace {

using namespace glsl;

// Places in Variant::more.
enum Constant { kHasAddend, kAligned, kTileRows };
constexpr int kAddendBinding = 3;

// Whether each run along the last dimension starts on a quad.
bool is_aligned(const Tensor& tensor) {
  bool aligned = Encoder::offset_of(tensor) % 4 == 0 && tensor.sizes.back() % 4 == 0 && tensor.strides.back() == 1;
  for (int d = 0; d + 1 < tensor.rank(); ++d) aligned &= tensor.sizes[d] == 1 || tensor.strides[d] % 4 == 0;
  return aligned;
}

// The input as the shaders read it: in quads of reals, padded with zeros.
Tensor in_quads(Encoder& encoder, const Tensor& given) {
  Tensor from = encoder.resident(given);
  if (from.numel() != 0 && is_floating(from.dtype) && is_aligned(from)) return from;
  Dims sizes = from.sizes;
  sizes.back() = round_up(std::max<int64_t>(sizes.back(), 1), 4);
  Tensor padded = encoder.allocate(DType::kF32, sizes, Dims{1, 2, 3, 0, 4});
  const int64_t depth = from.sizes.back();
  assign(encoder, padded.narrowed(4, 0, depth), from);
  assign(encoder, padded.narrowed(4, depth, sizes.back() - depth), 0.0);
  return padded;
}

struct Tile {
  int32_t rows;
  int32_t quads;
};

// A larger tile loads less for each multiplication, but takes longer to compile and leaves fewer threads.
Tile choose_tile(const Limits& limits, const Dims& sizes, int64_t depth) {
  const int64_t rows = sizes[1];
  const int64_t outputs = sizes.product();
  if (limits.software) {
    if (outputs * depth < 1 << 18 || rows < 3) return {1, 1};
    return {rows < 6 ? 4 : 8, sizes[2] >= 8 ? 2 : 1};
  }
  if (rows < 3 || outputs < 1 << 13) return {1, 1};
  return {4, outputs >= 1 << 17 && sizes[2] >= 8 ? 2 : 1};
}

// Returns whether it took one dispatch.
bool dispatch_product(Encoder& encoder, const Product& product) {
  const Tensor& to = product.to;
  const Tensor& from = product.from;
  const int64_t columns = to.sizes[2];
  const PackedWeights layout(product.weights, product.is_depthwise ? 1 : from.sizes[4], !product.is_depthwise);
  if (!encoder.fits(layout.sizes.product()) && columns > 4 && !product.is_depthwise) {
    const int64_t half = round_up(columns / 2, 4);
    for (const auto& [first, count] : {std::pair{int64_t{0}, half}, {half, columns - half}}) {
      Product part = product;
      part.to = to.narrowed(2, first, count);
      part.weights = product.weights.columns(first, count);
      dispatch_product(encoder, part);
    }
    return false;
  }
  const Tensor packed = layout.pack(encoder, product.weights);
  const bool texels =
      std::max(Encoder::extent_of(from), packed.numel()) + 2 * kAlignmentWords <= encoder.limits().texel_words;
  const Axis& x = product.x;
  const int64_t taps = int64_t{product.y.kernel} * x.kernel;
  const int64_t pitch = layout.sizes[2] / 4;

  Dispatch dispatch{{Shader::kGemm, kGroupSize, result_kind(to.dtype), kCopy, {false, is_aligned(to)}}};
  std::array<int32_t, 6>& constants = dispatch.variant.more;
  int64_t threads = 0;
  if (product.is_depthwise) {
    const int32_t pixels = x.out_size >= 4 && x.stride <= 2 && x.dilation == 1 ? 4 : 1;
    dispatch.variant.shader = texels ? Shader::kDepthwiseOfTexels : Shader::kDepthwise;
    std::ranges::copy(std::array{pixels, x.kernel, x.stride, x.dilation}, &constants[kTileRows]);
    threads = pitch * divide_up(x.out_size, pixels) * (to.sizes[1] / x.out_size);
  } else {
    const Tile tile = choose_tile(encoder.limits(), to.sizes, taps * layout.depth);
    dispatch.variant.shader = texels ? Shader::kGemmOfTexels : Shader::kGemm;
    std::ranges::copy(std::array{tile.rows, tile.quads, layout.format, product.windowing}, &constants[kTileRows]);
    threads = to.sizes[0] * divide_up(to.sizes[1], tile.rows) * divide_up(pitch, tile.quads);
  }

  const auto word = [](int64_t value) { return static_cast<int32_t>(value); };
  dispatch.set_parameters(ProductParameters{.count = word(threads),
                                            .rows = word(to.sizes[1]),
                                            .columns = word(columns),
                                            .depth_quads = word(from.sizes[4] / 4),
                                            .to_offset = encoder.bind(dispatch, 0, to),
                                            .to_group_stride = word(to.strides[0]),
                                            .to_row_stride = word(to.strides[1]),
                                            .from_offset = encoder.bind(dispatch, 1, from) / 4,
                                            .from_group_stride = word(from.strides[0] / 4),
                                            .from_image_stride = word(from.strides[1] / 4),
                                            .from_y_stride = word(from.strides[2] / 4),
                                            .from_x_stride = word(from.strides[3] / 4),
                                            .weights_offset = encoder.bind(dispatch, 2, packed) / 4,
                                            .weights_group_stride = word(packed.strides[0] / 4),
                                            .first_value_row = word(layout.first_value_row),
                                            .quads_per_scale = word(product.weights.scale_span / 4),
                                            .y = product.y,
                                            .x = x});
  constexpr int64_t kEpilogueSteps = 128;
  encoder.add(std::move(dispatch), threads, taps * (layout.depth / 4 + 2) + kEpilogueSteps);
  return true;
}

template <class Change>
void change_parameters(Dispatch& dispatch, const Change& change) {
  ProductParameters parameters;
  std::memcpy(&parameters, dispatch.parameters.data(), sizeof(parameters));
  change(parameters);
  dispatch.set_parameters(parameters);
}

bool fuse_activation(Encoder& encoder, const Tensor& result, const Map& work) {
  const Dispatch* product = encoder.product_of(result);
  if (product == nullptr || product->variant.function != kCopy) return false;
  Dispatch& extended = encoder.extend_product(result);
  extended.variant.function = work.function;
  change_parameters(extended, [&](ProductParameters& parameters) {
    parameters.p = static_cast<float>(work.p.real());
    parameters.q = static_cast<float>(work.q.real());
  });
  return true;
}

bool fuse_addend(Encoder& encoder, const Tensor& result, const Tensor& addend) {
  const Dispatch* product = encoder.product_of(result);
  if (product == nullptr || product->variant.function != kCopy || product->variant.more[kHasAddend] != 0) return false;
  if (!Encoder::is_resident(addend) || addend.dtype != result.dtype || addend.sizes != result.sizes ||
      !addend.has_order(result.memory_order()) || Encoder::offset_of(addend) % 4 != 0) {
    return false;
  }
  Dispatch& extended = encoder.extend_product(result);
  extended.variant.more[kHasAddend] = 1;
  change_parameters(extended, [&](ProductParameters& parameters) {
    parameters.addend_offset = encoder.bind(extended, kAddendBinding, addend);
  });
  return true;
}

}  // namespace

void multiply(Encoder& encoder, Product product) {
  require_floating(product.to);
  if (product.to.numel() == 0) return;
  product.from = in_quads(encoder, product.from);
  if (dispatch_product(encoder, product)) encoder.open(product.to);
}

Tensor multiply_matrices(Encoder& encoder, DType dtype, const Tensor& a, const Tensor& b, const Tensor* bias) {
  Product product{encoder.allocate(dtype, {a.sizes[0], a.sizes[1], b.sizes[2]}),
                  a.unsqueezed(2).unsqueezed(2),
                  {b.transposed(1, 2).unsqueezed(2).unsqueezed(2)}};
  if (bias != nullptr) product.weights.bias = bias->expanded({b.sizes[0], b.sizes[2]});
  multiply(encoder, product);
  return product.to;
}

Tensor compute_or_fuse(Encoder& encoder, DType dtype, const Map& work) {
  const auto is_result = [&](const Operand& operand) { return operand.tensor && operand.tensor->dtype == dtype; };
  if (work.function <= kLastUnary && is_result(work.a) && fuse_activation(encoder, *work.a.tensor, work))
    return *work.a.tensor;
  if (work.function == kAdd && work.p.real() == 1 && is_result(work.a) && is_result(work.b)) {
    if (fuse_addend(encoder, *work.a.tensor, *work.b.tensor)) return *work.a.tensor;
    if (fuse_addend(encoder, *work.b.tensor, *work.a.tensor)) return *work.b.tensor;
  }
  return compute(encoder, dtype, work);
}

}  // namespace bpte::vulkan
