#include <algorithm>
#include <limits>

#include "runtime/delegates/vulkan/forms/forms.h"
#include "runtime/delegates/vulkan/forms/rows.h"
#include "runtime/kernels/vulkan/blocks.h"

namespace bpte::vulkan {
namespace {

using namespace glsl;

enum class Grain : uint8_t { kTensor, kChannel, kToken, kBlock };

// Every grain is some shape of block.
Blocks blocks_of(const Call& call, Grain grain) {
  const Dims& sizes = call.tensor(0).sizes;
  Dims block = grain == Grain::kBlock   ? call.integers(1)
               : grain == Grain::kToken ? Dims::filled(sizes.size(), 1)
                                        : sizes;
  if (grain == Grain::kToken) block.back() = sizes.back();
  if (grain == Grain::kChannel) block[call.dim(3, sizes.size())] = 1;
  return {sizes, block};
}

Operand parameter(Encoder& encoder, const Blocks& blocks, const Value& value) {
  return value.is_tensor() ? Operand(blocks.spread(dense_reals(encoder, value.tensor))) : Operand(value);
}

Form converting(Grain grain, bool quantizes) {
  return [=](Encoder& encoder, const Call& call) {
    const Blocks blocks = blocks_of(call, grain);
    const int first = grain == Grain::kBlock ? 2 : 1;
    const Operand scale = parameter(encoder, blocks, call.value(first));
    const Operand zero_point = parameter(encoder, blocks, call.value(first + 1));
    const Tensor from = blocks.split(call.tensor(0));
    const Tensor to = blocks.split(make_output(encoder, call, 0, order_of(call.tensor(0))));
    if (!quantizes) return map(encoder, to, {kSubMul, from, zero_point, scale});

    const QuantizedRange range(call, grain == Grain::kBlock ? 5 : grain == Grain::kChannel ? 4 : 3, to.dtype);
    constexpr double kLargestInt32InF32 = 0x1p31 - 128;
    const Operand inverse =
        scale.tensor ? Operand(compute(encoder, DType::kF32, {kDiv, 1.0, scale})) : Operand(1 / scale.number.real());
    map(encoder, to,
        {grain == Grain::kToken ? kQuantizeToken : kQuantize, from, inverse, zero_point, Scalar(range.low),
         Scalar(std::min(range.high, kLargestInt32InF32))});
  };
}

// Arithmetic on the range of each block, which always takes in zero.
class Ranges {
 public:
  Ranges(Encoder& encoder, const Call& call, const Blocks& blocks)
      : encoder_(encoder),
        call_(call),
        least(extreme(blocks, kRowMin, kMinimum)),
        most(extreme(blocks, kRowMax, kMaximum)) {}

  Tensor operator()(int function, const Operand& a, const Operand& b = {}, const Operand& c = {}) const {
    return compute(encoder_, DType::kF32, {function, a, b, c, Scalar(1.0)});
  }
  Tensor minus(const Operand& a, const Operand& b) const {
    return compute(encoder_, DType::kF32, {kAdd, a, b, {}, Scalar(-1.0)});
  }
  Tensor spanning_scale(double low, double high, double least_scale) const {
    return (*this)(kMaximum, (*this)(kDiv, minus(most, least), high - low), least_scale);
  }

  // Rounds and clamps the zero point.
  void give(const Tensor& scale, const Operand& zero_point, double low, double high) const {
    const auto output = [&](int k) { return *make_output(encoder_, call_, k).reshaped(scale.sizes); };
    assign(encoder_, output(0), scale);
    map(encoder_, output(1), {kQuantize, zero_point, 1.0, 0.0, Scalar(low), Scalar(high)});
  }

  void give_asymmetric(double low, double high, double least_scale) const {
    const Tensor scale = spanning_scale(low, high, least_scale);
    give(scale, minus(low, (*this)(kRound, (*this)(kDiv, least, scale))), low, high);
  }

 private:
  Tensor extreme(const Blocks& blocks, int reduction, int with_zero) const {
    const Tensor& input = call_.tensor(0);
    return (*this)(with_zero, over_rows(encoder_, DType::kF32, {reduction, blocks.split(input), input.rank()}), 0.0);
  }

  Encoder& encoder_;
  const Call& call_;

 public:
  const Tensor least;
  const Tensor most;
};

void choose_per_tensor(Encoder& encoder, const Call& call) {
  Ranges(encoder, call, blocks_of(call, Grain::kTensor)).give_asymmetric(call.real(1), call.real(2), call.real(3));
}

// The zero point is taken from the end of the range that it leaves the smaller error at.
void choose_per_token(Encoder& encoder, const Call& call) {
  constexpr double kLow = -128, kHigh = 127;
  const Ranges f(encoder, call, blocks_of(call, Grain::kToken));
  const Tensor scale = f.spanning_scale(kLow, kHigh, std::numeric_limits<float>::epsilon());
  const Tensor least = f(kDiv, f.least, scale);
  const Tensor most = f(kDiv, f.most, scale);
  const Tensor from_low = f(kGt, f(kAdd, f(kAdd, least, kLow), f(kAdd, most, kHigh)), 0.0);
  f.give(scale, f(kWhere, from_low, f.minus(kLow, least), f.minus(kHigh, most)), kLow, kHigh);
}

void choose_per_block(Encoder& encoder, const Call& call) {
  const AffineChoice choice(call);
  const auto [low, high] = choice.range;
  const Ranges f(encoder, call, choice.blocks);
  if (choice.mapping == AffineChoice::Mapping::kAsymmetric) return f.give_asymmetric(low, high, choice.least_scale);
  const bool clips = choice.mapping == AffineChoice::Mapping::kSymmetric;
  const Tensor scale =
      f(kMaximum, f(kDiv, f.least, clips ? (low - high) / 2 : low), f(kDiv, f.most, clips ? (high - low) / 2 : high));
  f.give(f(kMaximum, scale, choice.least_scale), choice.symmetric_zero_point(), low, high);
}

}  // namespace

void add_quantize_forms(FormTable& table) {
  using enum Grain;
  table.insert({
      {"quantized_decomposed::quantize_per_tensor.out", converting(kTensor, true)},
      {"quantized_decomposed::quantize_per_tensor.Tensor_out", converting(kTensor, true)},
      {"quantized_decomposed::quantize_per_channel.out", converting(kChannel, true)},
      {"quantized_decomposed::quantize_per_token.out", converting(kToken, true)},
      {"torchao::quantize_affine", converting(kBlock, true)},
      {"quantized_decomposed::dequantize_per_tensor.out", converting(kTensor, false)},
      {"quantized_decomposed::dequantize_per_tensor.Tensor_out", converting(kTensor, false)},
      {"quantized_decomposed::dequantize_per_channel.out", converting(kChannel, false)},
      {"quantized_decomposed::dequantize_per_token.out", converting(kToken, false)},
      {"torchao::dequantize_affine", converting(kBlock, false)},
      {"quantized_decomposed::choose_qparams.Tensor_out", choose_per_tensor},
      {"quantized_decomposed::choose_qparams_per_token_asymmetric.out", choose_per_token},
      {"torchao::choose_qparams_affine", choose_per_block},
  });
}

}  // namespace bpte::vulkan
