#pragma once

#include <cmath>

#include "runtime/kernels/staging.h"
#include "runtime/simd/rows.h"

// With fewer output channels than its tile is wide, XNNPACK takes x86 kernels that turn NaN into the clamp's bound
// and multiply infinities by zero padding. Such a product goes to XNNPACK only while its operands are finite.
namespace bpte {

constexpr bool is_narrow_for_xnnpack(int64_t output_channels) { return output_channels < 32; }

// A sum that overflows also gives false, which costs only time. An absent tensor is finite.
inline bool is_surely_finite(const Tensor* tensor) {
  if (tensor == nullptr) return true;
  const Input<float> values(*tensor, tensor->memory_order());
  return std::isfinite(simd::row_kernels().fold(simd::Fold::kSum, values.data(), tensor->numel()));
}

}  // namespace bpte
