#pragma once

#include <cmath>

#include "runtime/kernels/pointwise/driver.h"

// The formulas of PyTorch's quantized_decomposed operators, which the expected outputs come from.
namespace bpte {

inline constexpr Math kQuantizeMath = math<5, kReals>(
    [](auto x, auto inverse_scale, auto zero_point, auto low, auto high) {
      return minimum(maximum(std::nearbyint(x * inverse_scale) + zero_point, low), high);
    },
    simd::Function::kQuantize);

inline constexpr Math kDequantizeMath = math<3, kReals>(
    [](auto q, auto scale, auto zero_point) { return (q - zero_point) * scale; }, simd::Function::kDequantize);

}  // namespace bpte
