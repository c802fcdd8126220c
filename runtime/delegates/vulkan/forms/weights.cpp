#include "runtime/delegates/vulkan/forms/weights.h"

#include "runtime/core/copy.h"
#include "runtime/kernels/pointwise/driver.h"

namespace bpte::vulkan {
namespace {

using namespace glsl;

int format_of(const Weights& weights, bool allow_narrow) {
  if (weights.nibbles) return *weights.nibbles;
  if (!allow_narrow || Encoder::is_resident(weights.values)) return kWeightsF32;
  if (weights.scales) return weights.values.dtype == DType::kI8 ? kWeightsI8 : kWeightsF32;
  return weights.values.dtype == DType::kF16 ? kWeightsF16 : kWeightsF32;
}

int64_t values_per_word(int format) { return format >= kWeightsLowNibbleFirst ? 8 : 1 << format; }

// Rows [first, first + count) of the packed matrices, as [groups, columns, count].
Tensor rows_of(const Tensor& packed, const Weights& weights, int64_t first, int64_t count) {
  return packed.narrowed(1, first, count).narrowed(2, 0, weights.values.sizes[1]).transposed(1, 2);
}

// Where the values of f32 weights go, with their sizes.
Tensor value_rows(const Tensor& packed, const Weights& weights, int64_t depth) {
  Dims sizes = weights.values.sizes;
  sizes.back() = depth;
  return rows_of(packed, weights, 1, packed.sizes[1] - 1).reshaped(sizes)->narrowed(4, 0, weights.values.sizes.back());
}

// Narrow values become words in a dense copy, and the words are then transposed.
void pack_narrow_values(const Tensor& to, const Tensor& values, int64_t depth, bool are_nibbles) {
  Dims sizes = values.sizes;
  sizes.back() = are_nibbles ? to.sizes[2] * kWordBytes : depth;
  const Buffer dense(static_cast<size_t>(to.numel() * kWordBytes));
  copy(Tensor::contiguous(values.dtype, sizes, dense.data()).narrowed(4, 0, values.sizes.back()), values);
  copy(Tensor{DType::kI32, to.sizes, to.strides, to.data}, Tensor::contiguous(DType::kI32, to.sizes, dense.data()));
}

}  // namespace

Weights Weights::columns(int64_t first, int64_t count) const {
  Weights part = *this;
  part.values = values.narrowed(1, first, count);
  if (scales) part.scales = scales->narrowed(1, first, count);
  if (bias) part.bias = bias->narrowed(1, first, count);
  return part;
}

PackedWeights::PackedWeights(const Weights& weights, int64_t padded_depth, bool allow_narrow)
    : format(format_of(weights, allow_narrow)),
      depth(padded_depth),
      first_value_row(1 + (format >= kWeightsI8 ? weights.scales->sizes[2] : 0)) {
  const Dims& given = weights.values.sizes;
  sizes = {given[0], first_value_row + divide_up(given[2] * given[3] * depth, values_per_word(format)),
           round_up(given[1], 4)};
}

Tensor PackedWeights::pack(Encoder& encoder, const Weights& weights) const {
  if (Encoder::is_resident(weights.values) && !weights.scales) {
    Tensor packed = encoder.allocate(DType::kF32, sizes);
    const Tensor values = value_rows(packed, weights, depth);
    const bool has_padding = values.numel() != packed.numel() - sizes[0] * sizes[2];
    assign(encoder, has_padding ? packed : packed.selected(1, 0), 0.0);
    if (weights.bias) assign(encoder, rows_of(packed, weights, 0, 1), weights.bias->unsqueezed(2));
    assign(encoder, values, weights.values);
    return packed;
  }
  const std::array sources{weights.values, weights.scales.value_or(Tensor()), weights.bias.value_or(Tensor())};
  return encoder.constant(DType::kF32, sizes, sources, format, [&](std::byte* data) {
    const Tensor packed = Tensor::contiguous(DType::kF32, sizes, data);
    if (weights.bias) copy(rows_of(packed, weights, 0, 1), weights.bias->unsqueezed(2));
    if (format >= kWeightsI8) copy(rows_of(packed, weights, 1, first_value_row - 1), *weights.scales);
    if (format != kWeightsF32) {
      pack_narrow_values(rows_of(packed, weights, first_value_row, sizes[1] - first_value_row), weights.values, depth,
                         weights.nibbles.has_value());
    } else if (weights.scales) {
      map_elements(math<2, bpte::kReals>([](auto value, auto scale) { return value * scale; }), DType::kF32,
                   value_rows(packed, weights, depth),
                   std::array{weights.values, weights.scales->unsqueezed(2).unsqueezed(2)}, true);
    } else {
      copy(value_rows(packed, weights, depth), weights.values);
    }
  });
}

}  // namespace bpte::vulkan
