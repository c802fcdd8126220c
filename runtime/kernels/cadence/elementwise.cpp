#include <algorithm>
#include <cmath>

#include "runtime/kernels/cadence/cadence.h"
#include "runtime/kernels/pointwise/driver.h"
#include "runtime/kernels/reduce/axes.h"

// Quantised operators that work on elements or on rows. Their first three arguments are a tensor, its scale and its
// zero point, unless the signature says otherwise.
namespace bpte::cadence {
namespace {

// A quantised argument as f32, dense in `order`.
class Dequantized {
 public:
  Dequantized(const Tensor& stored, float scale, int64_t zero_point, bool tuned, const Dims& order)
      : values_(stored.numel()), tensor_(Tensor::dense(DType::kF32, stored.sizes, order, values_.data())) {
    dequantize(tensor_, stored, scale, zero_point, tuned);
  }
  Dequantized(const Call& call, int first, bool tuned)
      : Dequantized(call.tensor(first), real32(call, first + 1), number(call, first + 2).integer(), tuned,
                    Dims::iota(call.tensor(first).rank())) {}

  const Tensor& tensor() const { return tensor_; }
  float* data() const { return values_.data(); }

 private:
  ScratchArray<float> values_;
  Tensor tensor_;
};

// The stock kernels invert some scales in f64 and round after, and round others first.
float inverse_of_double(const Call& call, int argument) {
  return static_cast<float>(1 / number(call, argument).real());
}
float inverse_of_float(const Call& call, int argument) { return 1 / real32(call, argument); }

void quantize_kernel(const Call& call, bool tuned) {
  quantize(call.output(), call.tensor(0), inverse_of_double(call, 1), call.integer(2), tuned);
}

void dequantize_kernel(const Call& call, bool tuned) {
  dequantize(call.output(), call.tensor(0), real32(call, 1), call.integer(2), tuned);
}

void requantize(const Call& call, bool tuned) {
  quantize(call.output(), Dequantized(call, 0, tuned).tensor(), inverse_of_double(call, 3), number(call, 4).integer(),
           tuned);
}

void relu(const Call& call, bool tuned) {
  const Dequantized x(call.tensor(0), 1, number(call, 1).integer(), tuned, call.tensor(0).memory_order());
  map_elements(math<1, kReals>([](auto v) { return v < 0 ? 0 : v; }, simd::Function::kRelu), DType::kF32, x.tensor(),
               std::array{x.tensor()}, tuned);
  quantize(call.output(), x.tensor(), rescaling(number(call, 3).real(), number(call, 4).real()), call.integer(2),
           tuned);
}

void binary_shape(const Call& call) { call.resize(broadcast_sizes(call.tensor(0).sizes, call.tensor(3).sizes)); }

// Argument 3 is a quantised tensor or a real number.
template <bool kMultiplies>
void binary(const Call& call, bool tuned) {
  const Dequantized x(call, 0, tuned);
  const ScratchArray<float> results(call.output().numel()), constant(1);
  std::optional<Dequantized> y;
  constant[0] = static_cast<float>(call.real(3));
  const Tensor other = call.value(3).is_tensor() ? y.emplace(call, 3, tuned).tensor()
                                                 : Tensor::contiguous(DType::kF32, {}, constant.data());
  const Tensor result = Tensor::contiguous(DType::kF32, call.output().sizes, results.data());
  map_elements(kMultiplies ? math<2, kReals>([](auto a, auto b) { return a * b; }, simd::Function::kMul)
                           : math<2, kReals>(std::plus<>()),
               DType::kF32, result, std::array{x.tensor(), other}, tuned);
  quantize(call.output(), result, inverse_of_float(call, call.input_count() - 2), call.integer(call.input_count() - 1),
           tuned);
}

void layer_norm_shape(const Call& call) {
  const int64_t length = call.integers(3).product();
  require(length > 0 && call.tensor(0).numel() % length == 0 && call.tensor(4).numel() == length &&
              call.tensor(5).numel() == length,
          "shape {} and its weights cannot be normalised over {}", call.tensor(0).sizes, call.integers(3));
  shape_like_input(call);
}

void layer_norm(const Call& call, bool tuned) {
  const int64_t length = call.integers(3).product();
  const double scale = number(call, 1).real();
  const Dequantized steps(call.tensor(0), 1, number(call, 2).integer(), tuned, Dims::iota(call.tensor(0).rank()));
  const Input<float> weight(call.tensor(4)), bias(call.tensor(5));
  parallel_each(call.output().numel() / length, 4 * length, [&](int64_t r) {
    const std::span<float> row(steps.data() + r * length, length);
    double sum = 0, squares = 0;
    for (const double step : row) {
      sum += step;
      squares += step * step;
    }
    const auto mean = static_cast<float>(scale * sum / static_cast<double>(length));
    const auto variance = static_cast<float>(squares * scale * scale / static_cast<double>(length) - mean * mean);
    const auto factor = static_cast<float>(1 / std::sqrt(variance + call.real(6)));
    for (int64_t i = 0; i < length; ++i)
      row[i] = (row[i] * static_cast<float>(scale) - mean) * factor * weight[i] + bias[i];
  });
  quantize(call.output(), steps.tensor(), inverse_of_double(call, 7), call.integer(8), tuned);
}

// Mask type 1 is causal: row r sees the columns up to pos + r, and none if pos is negative.
void softmax(const Call& call, bool tuned) {
  constexpr int kMaskType = 3, kPosition = 4;
  require(call.integer(kMaskType) == 0 || call.integer(kMaskType) == 1, "argument 'mask_type' is {}",
          call.integer(kMaskType));
  const Axes axes(call.tensor(0), {call.integer(2)});
  const bool causal = call.integer(kMaskType) == 1 && call.tensor(kPosition).numel() > 0;
  const int64_t position = causal ? std::min(number(call, kPosition).integer(), axes.length) : axes.length;
  const Dequantized x(call.tensor(0), real32(call, 5), number(call, 6).integer(), tuned, axes.order());
  parallel_each(axes.rows, 16 * axes.length, [&](int64_t r) {
    const std::span<float> row(x.data() + r * axes.length, axes.length);
    const std::span<float> seen = row.first(position < 0 ? 0 : std::min(position + r + 1, axes.length));
    const float peak = seen.empty() ? 0 : std::ranges::max(seen);
    float sum = 0;
    for (float& value : seen) sum += value = std::exp(value - peak);
    for (float& value : seen) value *= 1 / sum;
    std::ranges::fill(row.subspan(seen.size()), 0.0F);
  });
  quantize(call.output(), x.tensor(), inverse_of_float(call, 7), number(call, 8).integer(), tuned);
}

}  // namespace

void add_elementwise_rows(OperatorTable& table) {
  constexpr std::string_view kConversion =
      "Tensor input, float scale, int zero_point, int quant_min, int quant_max, int dtype -> Tensor";
  add_rows(table,
           {"quantize_per_tensor.out", "quantize_per_tensor_asym8s.out", "quantize_per_tensor_asym8u.out",
            "quantize_per_tensor_asym16s.out", "quantize_per_tensor_asym16u.out", "quantize_per_tensor_asym32s.out"},
           row_of(kConversion, shape_like_input, quantize_kernel));
  add_rows(
      table,
      {"dequantize_per_tensor.out", "dequantize_per_tensor_asym8s.out", "dequantize_per_tensor_asym8u.out",
       "dequantize_per_tensor_asym16s.out", "dequantize_per_tensor_asym16u.out", "dequantize_per_tensor_asym32s.out"},
      row_of(kConversion, shape_like_input, dequantize_kernel));
  add_rows(
      table, {"requantize.out", "requantize.per_tensor_out"},
      row_of(
          "Tensor input, Any in_scale, Any in_zero_point, Any out_scale, Any out_zero_point, int out_dtype -> Tensor",
          shape_like_input, requantize));
  add_rows(table,
           {"quantized_relu.out", "quantized_relu.per_tensor_out", "quantized_relu_asym8s_asym8s.per_tensor_out",
            "quantized_relu_asym8u_asym8u.per_tensor_out"},
           row_of("Tensor X, Any X_zero_point, int out_zero_point, Any out_multiplier, Any out_shift -> Tensor",
                  shape_like_input, relu));

  constexpr std::string_view kPair =
      "Tensor X, Any X_scale, Any X_zero_point, Tensor Y, Any Y_scale, Any Y_zero_point, float out_scale, int "
      "out_zero_point -> Tensor";
  constexpr std::string_view kWithNumber =
      "Tensor X, Any X_scale, Any X_zero_point, Scalar Y, float out_scale, int out_zero_point -> Tensor";
  add_rows(table,
           {"quantized_add.out", "quantized_add.per_tensor_out", "quantized_add_asym8sxasym8s_asym8s.per_tensor_out",
            "quantized_add_asym8uxasym8u_asym8u.per_tensor_out"},
           row_of(kPair, binary_shape, binary<false>));
  add_rows(table, {"quantized_mul.out", "quantized_mul.per_tensor_out"}, row_of(kPair, binary_shape, binary<true>));
  add_rows(table, {"quantized_add_Scalar.out"}, row_of(kWithNumber, binary_shape, binary<false>));
  add_rows(table, {"quantized_mul_Scalar.out"}, row_of(kWithNumber, binary_shape, binary<true>));

  add_rows(table, {"quantized_layer_norm.out", "quantized_layer_norm.per_tensor_out"},
           row_of("Tensor X, Any X_scale, Any X_zero_point, int[] normalized_shape, Tensor weight, Tensor bias, float "
                  "eps, float output_scale, "
                  "int output_zero_point -> Tensor",
                  layer_norm_shape, layer_norm));
  add_rows(table, {"quantized_softmax.out", "quantized_softmax.per_tensor_out"},
           row_of("Tensor input, Tensor? mask, int dim, int mask_type, Tensor pos, Any in_scale, Any in_zero_point, "
                  "Any out_scale, "
                  "Any out_zero_point -> Tensor",
                  shape_like_input, softmax));
  add_rows(table, {"where_Scalar.out"},
           pointwise(
               {}, "Tensor condition, float self, float other -> Tensor",
               math<3, kOrdered>([](auto when, auto a, auto b) { return when != 0 ? a : b; }, simd::Function::kWhere)));
}

}  // namespace bpte::cadence
