#include "runtime/kernels/vulkan/blocks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/core/copy.h"
#include "runtime/kernels/quantized/affine.h"
#include "runtime/kernels/staging.h"

namespace bpte {

Blocks::Blocks(const Dims& sizes, const Dims& block) : block_(block) {
  for (int d = 0; d < std::max(sizes.size(), block.size()); ++d) {
    require(sizes.size() == block.size() && block[d] > 0 && sizes[d] % block[d] == 0,
            "blocks of {} do not tile shape {}", block, sizes);
    counts_.push_back(sizes[d] / block[d]);
  }
}

Tensor Blocks::split(const Tensor& tensor) const {
  Tensor result = tensor;
  for (int d = 0; d < block_.size(); ++d) {
    result.sizes[d] = counts_[d];
    result.strides[d] *= block_[d];
    result.sizes.push_back(block_[d]);
    result.strides.push_back(tensor.strides[d]);
  }
  return result;
}

Tensor Blocks::spread(const Tensor& parameter) const {
  Dims sizes = counts_;
  for (int d = 0; d < block_.size(); ++d) sizes.push_back(1);
  return Tensor::contiguous(parameter.dtype, sizes, parameter.data);
}

QuantizedRange::QuantizedRange(const Call& call, int first, DType dtype) {
  const double half = dtype == DType::kI32 ? 0x1p31 : 128;
  low = call.real_or(first, dtype == DType::kU8 ? 0 : -half);
  high = call.real_or(first + 1, dtype == DType::kU8 ? 255 : half - 1);
}

// The blob leaves out the quantised dtype, which is int8 unless the zero points say uint8.
AffineChoice::AffineChoice(const Call& call)
    : blocks(call.tensor(0).sizes, call.integers(2)),
      range(call, 4, call.output(1).dtype == DType::kU8 ? DType::kU8 : DType::kI8),
      mapping(call.text(1) == "ASYMMETRIC"  ? Mapping::kAsymmetric
              : call.text(1) == "SYMMETRIC" ? Mapping::kSymmetric
                                            : Mapping::kSymmetricWithoutClipping),
      least_scale(call.real_or(6, call.output().dtype == DType::kF16 ? 0x1p-14 : std::numeric_limits<float>::min())) {
  require(mapping != Mapping::kSymmetricWithoutClipping || call.text(1) == "SYMMETRIC_NO_CLIPPING_ERR",
          "there is no mapping type '{}'", call.text(1));
}

double AffineChoice::symmetric_zero_point() const { return std::trunc((range.high + range.low + 1) / 2); }

namespace {

Blocks blocks_of(const Call& call) { return {call.tensor(0).sizes, call.integers(1)}; }

void converting_shape(const Call& call) {
  const int64_t count = blocks_of(call).counts().product();
  for (const int argument : {2, 3}) {
    require(!call.has(argument) || call.tensor(argument).numel() == count, "argument {} has shape {} for {} blocks",
            argument, call.tensor(argument).sizes, count);
  }
  shape_like_input(call);
}

template <bool kQuantizes>
void convert(const Call& call) {
  const Blocks blocks = blocks_of(call);
  const Input<float> given_scales(call.tensor(2)), given_zero_points(call.optional_tensor(3));
  const int64_t count = blocks.counts().product();
  const ScratchArray<float> scales(count), zero_points(count), bounds(2);
  for (int64_t i = 0; i < count; ++i) {
    scales[i] = kQuantizes ? 1 / given_scales[i] : given_scales[i];
    zero_points[i] = given_zero_points.at_or(i, 0);
  }
  const auto at = [](const float& first) { return Tensor::contiguous(DType::kF32, {}, &first); };
  const std::array operands{blocks.split(call.tensor(0)), blocks.spread(at(scales[0])),
                            blocks.spread(at(zero_points[0])), at(bounds[0]), at(bounds[1])};
  if (kQuantizes) {
    const QuantizedRange range(call, 5, call.output().dtype);
    bounds[0] = static_cast<float>(range.low);
    bounds[1] = static_cast<float>(range.high);
  }
  const Math& maths = kQuantizes ? kQuantizeMath : kDequantizeMath;
  map_elements(maths, DType::kF32, blocks.split(call.output()), std::span(operands).first(maths.arity), false);
}

void choose_shape(const Call& call) {
  require_floating(call.tensor(0));
  const AffineChoice choice(call);
  const Dims block = call.integers(2);
  const bool keeps_dims = call.output().rank() == block.size();
  Dims sizes;
  for (int d = 0; d < block.size(); ++d) {
    if (keeps_dims || block[d] == 1 || choice.blocks.counts()[d] != 1) sizes.push_back(choice.blocks.counts()[d]);
  }
  for (const int k : {0, 1}) call.resize(sizes, k);
}

void choose(const Call& call) {
  const AffineChoice choice(call);
  const Input<float> input(choice.blocks.split(call.tensor(0)));
  const Output<float> scales(call.output(0)), zero_points(call.output(1));
  const int64_t length = call.tensor(0).numel() / call.output().numel();
  const auto low = static_cast<float>(choice.range.low);
  const auto high = static_cast<float>(choice.range.high);
  for (int64_t i = 0; i < call.output().numel(); ++i) {
    float least = 0;
    float most = 0;
    for (const float x : std::span(input.data() + i * length, length)) {
      least = minimum(least, x);
      most = maximum(most, x);
    }
    using enum AffineChoice::Mapping;
    const float scale = choice.mapping == kAsymmetric  ? (most - least) / (high - low)
                        : choice.mapping == kSymmetric ? maximum(-least, most) / ((high - low) / 2)
                                                       : maximum(least / low, most / high);
    scales[i] = maximum(scale, static_cast<float>(choice.least_scale));
    zero_points[i] = choice.mapping == kAsymmetric
                         ? minimum(maximum(low - std::nearbyint(least / scales[i]), low), high)
                         : static_cast<float>(choice.symmetric_zero_point());
  }
}

}  // namespace

void add_block_quantize_operators(OperatorTable& table) {
  table.insert(
      table.end(),
      {
          {"torchao::quantize_affine",
           "Tensor input, int[] block_size, Tensor scale, Tensor? zero_point, int? dtype, Scalar? quant_min, "
           "Scalar? quant_max -> Tensor",
           converting_shape, convert<true>, nullptr, kInternal},
          {"torchao::dequantize_affine", "Tensor input, int[] block_size, Tensor scale, Tensor? zero_point -> Tensor",
           converting_shape, convert<false>, nullptr, kInternal},
          {"torchao::choose_qparams_affine",
           "Tensor input, str mapping_type, int[] block_size, int? dtype, Scalar? quant_min, "
           "Scalar? quant_max, float? eps -> Tensor, Tensor",
           choose_shape, choose, nullptr, kInternal},
      });
}

}  // namespace bpte
