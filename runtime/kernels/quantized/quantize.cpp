#include <algorithm>
#include <limits>

#include "runtime/core/copy.h"
#include "runtime/core/threads.h"
#include "runtime/kernels/quantized/affine.h"
#include "runtime/kernels/staging.h"
#include "runtime/simd/rows.h"

namespace bpte {
namespace {

enum class Grain : uint8_t { kTensor, kChannel, kToken };

// The shape in which the scales and zero points broadcast against the input.
Dims parameter_sizes(const Call& call, Grain grain) {
  const Dims& input = call.tensor(0).sizes;
  Dims sizes = grain == Grain::kToken ? input : Dims::filled(input.size(), 1);
  require(grain == Grain::kTensor || !input.empty(), "the input is 0-d");
  if (grain == Grain::kToken) sizes.back() = 1;
  if (grain == Grain::kChannel) sizes[call.dim(3, input.size())] = input[call.dim(3, input.size())];
  return sizes;
}

// A number, a tensor or None (zero), as doubles of `sizes`.
class Parameter {
 public:
  Parameter(const Value& value, const Dims& sizes)
      : values_(sizes.product()), tensor_(Tensor::contiguous(DType::kF64, sizes, values_.data())) {
    value.is_tensor() ? copy(*tensor_.reshaped(value.tensor.sizes), value.tensor) : fill(tensor_, value.scalar);
  }

  const Tensor& tensor() const { return tensor_; }
  const Tensor& inverted() {
    for (double& value : values_) value = 1 / value;
    return tensor_;
  }

 private:
  ScratchArray<double> values_;
  Tensor tensor_;
};

// f32 holds every step of the 8- and 16-bit types.
DType compute_type(DType real, DType stored) {
  return fits_f32(real) && size_of(stored) <= 2 ? DType::kF32 : DType::kF64;
}

// `first` is where the scale is among the arguments, and `bounds` where quant_min is.
void quantize(const Call& call, const Tensor& to, const Tensor& from, Grain grain, int first, int bounds, bool tuned) {
  const Dims sizes = parameter_sizes(call, grain);
  Parameter scale(call.value(first), sizes);
  const Parameter zero_point(call.value(first + 1), sizes), low(call.value(bounds), {}),
      high(call.value(bounds + 1), {});
  const std::array operands{from, scale.inverted(), zero_point.tensor(), low.tensor(), high.tensor()};
  if (grain != Grain::kToken)
    return map_elements(kQuantizeMath, compute_type(from.dtype, to.dtype), to, operands, tuned);
  // Per token, PyTorch adds the zero point before it rounds, and works in the scales' dtype.
  map_elements(math<5, kReals>([](auto x, auto inverse_scale, auto zero, auto least, auto most) {
                 return minimum(maximum(std::nearbyint(x * inverse_scale + zero), least), most);
               }),
               compute_type(promote(from.dtype, call.tensor(first).dtype), to.dtype), to, operands, tuned);
}

// The stored tensor is argument `first`, and its scale and zero point follow.
void dequantize(const Call& call, const Tensor& to, Grain grain, int first, bool tuned) {
  const Dims sizes = parameter_sizes(call, grain);
  const Parameter scale(call.value(first + 1), sizes), zero_point(call.value(first + 2), sizes);
  map_elements(kDequantizeMath, compute_type(to.dtype, call.tensor(first).dtype), to,
               std::array{call.tensor(first), scale.tensor(), zero_point.tensor()}, tuned);
}

template <class Run>
Operator both_forms(std::string_view name, std::string_view signature, Kernel shape, Run run) {
  return {name,
          signature,
          std::move(shape),
          [run](const Call& call) { run(call, false); },
          [run](const Call& call) -> Action { return [run, &call] { run(call, true); }; },
          kKeepsLayout};
}

Kernel converting_shape(Grain grain) {
  return [grain](const Call& call) {
    const int64_t count = parameter_sizes(call, grain).product();
    for (const int argument : {1, 2}) {
      require(!call.value(argument).is_tensor() || call.tensor(argument).numel() == count,
              "argument {} has shape {} where {} elements are needed", argument, call.tensor(argument).sizes, count);
    }
    shape_like_input(call);
  };
}

Operator quantizing(std::string_view name, std::string_view signature, Grain grain) {
  return both_forms(name, signature, converting_shape(grain), [grain](const Call& call, bool tuned) {
    quantize(call, call.output(), call.tensor(0), grain, 1, grain == Grain::kChannel ? 4 : 3, tuned);
  });
}

Operator dequantizing(std::string_view name, std::string_view signature, Grain grain) {
  return both_forms(name, signature, converting_shape(grain),
                    [grain](const Call& call, bool tuned) { dequantize(call, call.output(), grain, 0, tuned); });
}

void add(const Call& call, bool tuned) {
  constexpr int kSecond = 5, kResult = 10;
  const Dims& sizes = call.output().sizes;
  const ScratchArray<float> left(sizes.product()), right(sizes.product());
  const Tensor sum = Tensor::contiguous(DType::kF32, sizes, left.data());
  dequantize(call, sum, Grain::kTensor, 0, tuned);
  dequantize(call, Tensor::contiguous(DType::kF32, sizes, right.data()), Grain::kTensor, kSecond, tuned);
  std::ranges::transform(left, right, left.begin(), std::plus<>());
  quantize(call, call.output(), sum, Grain::kTensor, kResult, kResult + 2, tuned);
}

template <Grain kGrain>
void choose_shape(const Call& call) {
  require_floating(call.tensor(0));
  for (const int k : {0, 1}) {
    call.resize(kGrain == Grain::kToken ? parameter_sizes(call, kGrain) : Dims::filled(call.output(k).rank(), 1), k);
  }
}

// The range always takes in zero. Per token it is that of int8.
template <Grain kGrain>
void choose_parameters(const Call& call) {
  constexpr bool kPerToken = kGrain == Grain::kToken;
  const auto low = static_cast<float>(kPerToken ? -128 : call.real(1));
  const auto high = static_cast<float>(kPerToken ? 127 : call.real(2));
  const float least_scale = kPerToken ? std::numeric_limits<float>::epsilon() : static_cast<float>(call.real(3));
  const Input<float> input(call.tensor(0));
  const Output<float> scales(call.output(0)), zero_points(call.output(1));
  const int64_t length = call.tensor(0).numel() / call.output().numel();
  parallel_each(call.output().numel(), length, [&](int64_t row) {
    const float least = minimum(simd::row_kernels().fold(simd::Fold::kMin, input.data() + row * length, length), 0.0F);
    const float most = maximum(simd::row_kernels().fold(simd::Fold::kMax, input.data() + row * length, length), 0.0F);
    const float scale = maximum((most - least) / (high - low), least_scale);
    float zero_point = low - std::nearbyint(least / scale);
    if (kPerToken)
      zero_point = (low + least / scale) + (high + most / scale) > 0 ? low - least / scale : high - most / scale;
    scales[row] = scale;
    zero_points[row] = std::nearbyint(minimum(maximum(zero_point, low), high));
  });
}

}  // namespace

void add_quantize_operators(OperatorTable& table) {
  using enum Grain;
  table.insert(
      table.end(),
      {
          quantizing("quantized_decomposed::quantize_per_tensor.out",
                     "Tensor input, float scale, int zero_point, int quant_min, int quant_max, int dtype -> Tensor",
                     kTensor),
          quantizing("quantized_decomposed::quantize_per_tensor.Tensor_out",
                     "Tensor input, Tensor scale, Tensor zero_point, int quant_min, int quant_max, int dtype -> Tensor",
                     kTensor),
          quantizing("quantized_decomposed::quantize_per_channel.out",
                     "Tensor input, Tensor scales, Tensor zero_points, int axis, int quant_min, int quant_max, int "
                     "dtype -> Tensor",
                     kChannel),
          quantizing(
              "quantized_decomposed::quantize_per_token.out",
              "Tensor input, Tensor scales, Tensor zero_points, int quant_min, int quant_max, int dtype -> Tensor",
              kToken),
          dequantizing("quantized_decomposed::dequantize_per_tensor.out",
                       "Tensor input, float scale, int zero_point, int quant_min, int quant_max, int dtype, int? "
                       "out_dtype -> Tensor",
                       kTensor),
          dequantizing("quantized_decomposed::dequantize_per_tensor.Tensor_out",
                       "Tensor input, Tensor scale, Tensor zero_point, int quant_min, int quant_max, int dtype, int? "
                       "out_dtype -> Tensor",
                       kTensor),
          dequantizing(
              "quantized_decomposed::dequantize_per_channel.out",
              "Tensor input, Tensor scales, Tensor? zero_points, int axis, int quant_min, int quant_max, int dtype, "
              "int? out_dtype -> Tensor",
              kChannel),
          dequantizing("quantized_decomposed::dequantize_per_token.out",
                       "Tensor input, Tensor scales, Tensor zero_points, int quant_min, int quant_max, int dtype, int "
                       "output_dtype -> Tensor",
                       kToken),
          both_forms(
              "quantized_decomposed::add.out",
              "Tensor a, float a_scale, int a_zero_point, int a_quant_min, int a_quant_max, Tensor b, float b_scale, "
              "int b_zero_point, int b_quant_min, int b_quant_max, float out_scale, int out_zero_point, "
              "int out_quant_min, int out_quant_max -> Tensor",
              [](const Call& call) { call.resize(broadcast_sizes(call.tensor(0).sizes, call.tensor(5).sizes)); }, add),
          {"quantized_decomposed::choose_qparams.Tensor_out",
           "Tensor input, int quant_min, int quant_max, float eps, int dtype -> Tensor, Tensor", choose_shape<kTensor>,
           choose_parameters<kTensor>},
          {"quantized_decomposed::choose_qparams_per_token_asymmetric.out", "Tensor input, int dtype -> Tensor, Tensor",
           choose_shape<kToken>, choose_parameters<kToken>},
      });
}

}  // namespace bpte
