#include <cmath>

#include "runtime/kernels/pointwise/division.h"
#include "runtime/kernels/pointwise/driver.h"

namespace bpte {
namespace {

using enum simd::Function;

// Multiplying by a complex 1 would turn an infinite part into NaN.
template <class T>
T scaled(T x, T alpha) {
  return kIsComplex<T> && alpha == T(1) ? x : x * alpha;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
    T result = 1;
    for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 == 0 ? 1 : base;
    return result;
  } else {
    return exponent == T(0) ? T(1) : std::pow(base, exponent);
  }
}

constexpr Math kSum = math<3, kAllKinds>([](auto a, auto b, auto alpha) { return a + scaled(b, alpha); }, kAdd);
constexpr Math kDifference = math<3, kAllKinds>([](auto a, auto b, auto alpha) { return a - scaled(b, alpha); }, kSub);
constexpr Math kProduct = math<2, kAllKinds>([](auto a, auto b) { return a * b; }, kMul);
constexpr Math kQuotient = math<2, kReals | kComplexes>([](auto a, auto b) { return a / b; }, kDiv);
constexpr Math kFloored = math<2, kOrdered>([](auto a, auto b) { return floored_quotient(a, b); });
constexpr Math kModulo = math<2, kOrdered>([](auto a, auto b) { return floored_remainder(a, b); });
constexpr Math kFmod = math<2, kOrdered>([](auto a, auto b) { return truncated_remainder(a, b); });
constexpr Math kPower = math<2, kAllKinds>([](auto a, auto b) { return power(a, b); });

template <class Narrow>
constexpr Math kTruncatedIn = math<2, kReals>([](auto a, auto b) {
  return std::trunc(cast<float>(cast<Narrow>(a / b)));
});

Choice choose_division(const Call& call) {
  if (!call.has(2)) return {kQuotient};
  if (call.text(2) == "floor") return {kFloored};
  require(call.text(2) == "trunc", "argument 'rounding_mode' is '{}', not 'floor' or 'trunc'", call.text(2));
  // Between tensors of a narrow float, PyTorch rounds the quotient to that type before it truncates.
  const bool of_tensors = call.value(1).is_tensor() && call.tensor(1).numel() > 1;
  if (of_tensors && call.output().dtype == DType::kF16) return {kTruncatedIn<F16>};
  if (of_tensors && call.output().dtype == DType::kBF16) return {kTruncatedIn<BF16>};
  return {math<2, kOrdered>([](auto a, auto b) { return truncated_quotient(a, b); })};
}

// PyTorch takes the same short cuts, which differ from pow at -0 and -inf.
Choice choose_power(const Call& call) {
  constexpr unsigned kInexact = kReals | kComplexes;
  const double exponent = call.real(1);
  if (exponent == 2) return {math<1, kAllKinds>([](auto x) { return x * x; }, kSquare)};
  if (exponent == 3) return {math<1, kAllKinds>([](auto x) { return x * x * x; }, kCube)};
  if (is_integral(call.output().dtype)) return {kPower};
  if (exponent == 0.5) return {math<1, kInexact>([](auto x) { return std::sqrt(x); }, kSqrt)};
  if (exponent == -0.5) return {math<1, kInexact>([]<class T>(T x) { return T(1) / std::sqrt(x); }, kRsqrt)};
  if (exponent == -1) return {math<1, kInexact>([]<class T>(T x) { return T(1) / x; }, kReciprocal)};
  return {kPower};
}

}  // namespace

void add_arithmetic_operators(OperatorTable& table) {
  constexpr std::string_view kTensorAlpha = "Tensor self, Tensor other, Scalar alpha -> Tensor";
  constexpr std::string_view kScalarAlpha = "Tensor self, Scalar other, Scalar alpha -> Tensor";
  table.insert(
      table.end(),
      {
          pointwise("aten::add.out", kTensorAlpha, kSum),
          pointwise("aten::add.Scalar_out", kScalarAlpha, kSum),
          pointwise("aten::sub.out", kTensorAlpha, kDifference),
          pointwise("aten::sub.Scalar_out", kScalarAlpha, kDifference),
          pointwise("aten::rsub.Scalar_out", kScalarAlpha, Choice{kDifference, {1, 0, 2}}),
          pointwise("aten::mul.out", kBinary, kProduct),
          pointwise("aten::mul.Scalar_out", kWithScalar, kProduct),
          pointwise("aten::div.out", kBinary, kQuotient),
          pointwise("aten::div.Scalar_out", kWithScalar, kQuotient),
          pointwise("aten::div.out_mode", "Tensor self, Tensor other, str? rounding_mode -> Tensor", choose_division),
          pointwise("aten::div.Scalar_mode_out", "Tensor self, Scalar other, str? rounding_mode -> Tensor",
                    choose_division),
          pointwise("aten::floor_divide.out", kBinary, kFloored),
          pointwise("aten::remainder.Tensor_out", kBinary, kModulo),
          pointwise("aten::remainder.Scalar_out", kWithScalar, kModulo),
          pointwise("aten::fmod.Tensor_out", kBinary, kFmod),
          pointwise("aten::fmod.Scalar_out", kWithScalar, kFmod),
          pointwise("aten::pow.Tensor_Tensor_out", "Tensor self, Tensor exponent -> Tensor", kPower),
          pointwise("aten::pow.Tensor_Scalar_out", "Tensor self, Scalar exponent -> Tensor", choose_power),
          pointwise("aten::pow.Scalar_out", "Scalar self, Tensor exponent -> Tensor", kPower),
          not_in_stock(pointwise("aten::remainder.Scalar_Tensor_out", "Scalar self, Tensor other -> Tensor", kModulo)),
          not_in_stock(
              pointwise("aten::hypot.out", kBinary, math<2, kReals>([](auto a, auto b) { return std::hypot(a, b); }))),
          not_in_stock(pointwise("aten::copysign.out", kBinary,
                                 math<2, kReals>([](auto a, auto b) { return std::copysign(a, b); }))),
          not_in_stock(pointwise("aten::fmax.out", kBinary,
                                 math<2, kOrdered>([](auto a, auto b) { return a < b || is_nan(a) ? b : a; }))),
          not_in_stock(pointwise("aten::fmin.out", kBinary,
                                 math<2, kOrdered>([](auto a, auto b) { return b < a || is_nan(a) ? b : a; }))),
          pointwise("aten::atan2.out", kBinary, math<2, kReals>([](auto y, auto x) { return std::atan2(y, x); })),
          pointwise("aten::maximum.out", kBinary,
                    math<2, kOrdered>([](auto a, auto b) { return maximum(a, b); }, kMaximum)),
          pointwise("aten::minimum.out", kBinary,
                    math<2, kOrdered>([](auto a, auto b) { return minimum(a, b); }, kMinimum)),
      });
}

}  // namespace bpte
