#pragma once

#include <array>
#include <initializer_list>
#include <span>
#include <utility>

#include "runtime/core/element.h"
#include "runtime/kernels/families.h"
#include "runtime/simd/pointwise.h"

// An elementwise operator is a generic lambda. The driver owns dtypes, broadcasting, layouts and threads.
namespace bpte {

inline constexpr int kMaxOperands = 5;

// The kinds of element that some maths is defined for.
enum Domain : unsigned { kReals = 1, kIntegers = 2, kComplexes = 4, kOrdered = kReals | kIntegers, kAllKinds = 7 };

struct Math {
  int arity = 0;
  // Narrow floats compute in f32, and all integers in i64.
  Block f32 = nullptr;
  Block f64 = nullptr;
  Block i64 = nullptr;
  Block c128 = nullptr;
  simd::Function vector = simd::Function::kNone;
  // Compute in the operands' promoted dtype, not the output's.
  bool compares = false;
};

template <class T, class Function, size_t... kOperand>
void scalar_block(void* out, [[maybe_unused]] const void* const* operands, int64_t count) {
  const std::array<const T*, sizeof...(kOperand)> in{static_cast<const T*>(operands[kOperand])...};
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = static_cast<T>(Function{}(in[kOperand][i]...));
}

template <int kArity, unsigned kDomain, class Function>
constexpr Math math(Function /*stateless*/, simd::Function vector = simd::Function::kNone) {
  return [&]<size_t... kOperand>(std::index_sequence<kOperand...>) {
    Math result{.arity = kArity, .vector = vector};
    if constexpr ((kDomain & kReals) != 0) result.f32 = scalar_block<float, Function, kOperand...>;
    if constexpr ((kDomain & kReals) != 0) result.f64 = scalar_block<double, Function, kOperand...>;
    if constexpr ((kDomain & kIntegers) != 0) result.i64 = scalar_block<int64_t, Function, kOperand...>;
    if constexpr ((kDomain & kComplexes) != 0) result.c128 = scalar_block<Complex, Function, kOperand...>;
    return result;
  }
  (std::make_index_sequence<kArity>());
}

constexpr Math comparing(Math result) {
  result.compares = true;
  return result;
}

// The maths for one call, and which of the call's arguments are its operands: by default the first ones.
struct Choice {
  Math math;
  std::array<int, kMaxOperands> arguments{0, 1, 2, 3, 4};
};

using Chooser = Choice (*)(const Call&);

// Tensor and Scalar arguments alike are operands. The output's shape is the broadcast of every tensor argument.
Operator pointwise(std::string_view name, std::string_view signature, const Choice& choice);
Operator pointwise(std::string_view name, std::string_view signature, const Math& math);
Operator pointwise(std::string_view name, std::string_view signature, Chooser choose);

// For other kernels: out = math(operands...), which broadcast to it, computed in `compute`.
void map_elements(const Math& math, DType compute, const Tensor& out, std::span<const Tensor> operands, bool tuned);

// f32, f64, i64 or complex128.
DType compute_type_of(DType dtype);

inline constexpr std::string_view kUnary = "Tensor self -> Tensor";
inline constexpr std::string_view kBinary = "Tensor self, Tensor other -> Tensor";
inline constexpr std::string_view kWithScalar = "Tensor self, Scalar other -> Tensor";

template <class T>
constexpr bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression): also right for integers and complex numbers.
}

// These two give NaN if either side is NaN.
template <class T>
constexpr T maximum(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

template <class T>
constexpr T minimum(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

inline constexpr Math kClampMath = math<3, kOrdered>(
    [](auto x, auto low, auto high) { return minimum(maximum(x, low), high); }, simd::Function::kClamp);

}  // namespace bpte
