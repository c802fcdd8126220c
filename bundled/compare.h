#pragma once

#include <optional>

#include "bundled/plan.h"
#include "bundled/verdict.h"
#include "runtime/core/tensor.h"

namespace bpte {

struct Tolerance {
  double rtol = 0;
  double atol = 0;
  uint64_t int_steps = 0;  // For integers. Booleans are always exact.
};

// The dtype's defaults, under whatever `settings` gives.
Tolerance tolerance_for(DType dtype, const Settings& settings);

// The one comparison: |actual - expected| <= atol + rtol * |expected| by logical index, where NaN matches only NaN
// and an infinity only itself. The tensors have the same dtype and sizes. Nothing is returned when all is close;
// `passing_atol` is unset when no tolerance would do.
std::optional<Difference> compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                                  bool with_picture = false);

}  // namespace bpte
