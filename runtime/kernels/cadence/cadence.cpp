#include "runtime/kernels/cadence/cadence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <utility>

#include "runtime/core/copy.h"
#include "runtime/kernels/quantized/affine.h"
#include "runtime/kernels/staging.h"

namespace bpte {
namespace cadence {
namespace {

bool is_in_upstream_list(std::string_view name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const bool per_tensor = name.ends_with(".per_tensor_out");
  if (starts("quantized_add") || starts("quantized_mul") || name.find("conv1d_n") != std::string_view::npos)
    return per_tensor;
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{
          "quantize_", "dequantize_", "requantize", "im2row", "quantized_layer_norm", "quantized_linear",
          "quantized_fully", "quantized_relu", "quantized_matmul", "quantized_conv2d", "quantized_max_pool2d_nhwc"},
      starts);
}

// Up to three numbers as 0-d tensors, with room after them for SIMD loads.
template <class T>
struct Numbers {
  std::array<T, 3 + kOverreadBytes / sizeof(T)> values;

  Tensor operator[](size_t i) const { return Tensor::contiguous(kDTypeOf<T>, {}, &values[i]); }
};

}  // namespace

void add_rows(OperatorTable& table, std::initializer_list<std::string_view> names, Operator row) {
  static std::deque<std::string> full_names;
  for (const std::string_view name : names) {
    row.name = full_names.emplace_back("cadence::").append(name);
    table.push_back(is_in_upstream_list(name) ? row : not_in_stock(row));
  }
}

Operator row_of(std::string_view signature, Kernel shape, void (*kernel)(const Call&, bool)) {
  return {{},
          signature,
          std::move(shape),
          [kernel](const Call& call) { kernel(call, false); },
          [kernel](const Call& call) -> Action { return [kernel, &call] { kernel(call, true); }; }};
}

Scalar number(const Call& call, int argument) {
  if (!call.value(argument).is_tensor()) return call.scalar(argument);
  require(call.tensor(argument).numel() > 0, "argument {} is empty", argument);
  return first_element(call.tensor(argument));
}

void per_channel(const Call& call, int argument, int64_t channels, double* to) {
  const Tensor& given = call.tensor(argument);
  if (!call.value(argument).is_tensor() || given.numel() == 1)
    return static_cast<void>(std::fill_n(to, channels, number(call, argument).real()));
  require(given.numel() == channels, "argument {} has {} entries for {} channels", argument, given.numel(), channels);
  copy(Tensor::contiguous(DType::kF64, given.sizes, to), given);
}

float rescaling(double multiplier, double shift) { return static_cast<float>(multiplier / 0x1p31 * std::exp2(shift)); }

void quantize(const Tensor& to, const Tensor& from, const Tensor& factor, int64_t zero_point, bool tuned) {
  if (!is_integral(to.dtype) || to.dtype == DType::kBool || size_of(to.dtype) > 4) reject_dtype(to.dtype);
  const bool is_signed = to.dtype == DType::kI8 || to.dtype == DType::kI16 || to.dtype == DType::kI32;
  const double steps = std::ldexp(1, static_cast<int>(8 * size_of(to.dtype)));
  const Numbers<double> numbers{
      {static_cast<double>(zero_point), is_signed ? -steps / 2 : 0, (is_signed ? steps / 2 : steps) - 1}};
  const std::array operands{from, factor, numbers[0], numbers[1], numbers[2]};
  if (size_of(to.dtype) < 4) return map_elements(kQuantizeMath, DType::kF32, to, operands, tuned);
  // The largest 32-bit integer is no f32, so the last clamp is in f64.
  const ScratchArray<float> rounded(to.numel());
  const Tensor wide = Tensor::contiguous(DType::kF32, to.sizes, rounded.data());
  map_elements(kQuantizeMath, DType::kF32, wide, operands, tuned);
  map_elements(kClampMath, DType::kF64, to, std::array{wide, numbers[1], numbers[2]}, tuned);
}

void quantize(const Tensor& to, const Tensor& from, float factor, int64_t zero_point, bool tuned) {
  const Numbers<float> numbers{{factor}};
  quantize(to, from, numbers[0], zero_point, tuned);
}

void dequantize(const Tensor& to, const Tensor& from, float scale, int64_t zero_point, bool tuned) {
  const Numbers<float> numbers{{scale, static_cast<float>(zero_point)}};
  if (size_of(from.dtype) < 4)
    return map_elements(kDequantizeMath, DType::kF32, to, std::array{from, numbers[0], numbers[1]}, tuned);
  // The difference is taken in integers, before it is rounded to f32.
  const Numbers<double> exact{{scale, static_cast<double>(zero_point)}};
  map_elements(math<3, kReals>([](auto q, auto factor, auto zero) {
                 return static_cast<float>(q - zero) * static_cast<float>(factor);
               }),
               DType::kF64, to, std::array{from, exact[0], exact[1]}, tuned);
}

}  // namespace cadence

void add_cadence_operators(OperatorTable& table) {
  using namespace cadence;
  for (const auto add : {add_elementwise_rows, add_product_rows, add_window_rows, add_expansion_rows, add_sequence_rows,
                         add_svd_rows, add_box_rows})
    add(table);
}

}  // namespace bpte
