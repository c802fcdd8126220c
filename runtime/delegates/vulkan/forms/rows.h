#pragma once

#include <optional>

#include "runtime/delegates/vulkan/forms/map.h"

namespace bpte::vulkan {

// A kRow function of shaders/interface.h over the rows that the last `along` dimensions of `from` make.
struct RowWork {
  int function;
  Tensor from;
  int along = 1;
  double epsilon = 0;
  const Tensor* weight = nullptr;
  const Tensor* bias = nullptr;
  int64_t visible = 0;
  int64_t period = 1;
};

// A new contiguous tensor: with the sizes of `from`, or for a reduction with those before the rows.
Tensor over_rows(Encoder& encoder, DType dtype, const RowWork& work);

}  // namespace bpte::vulkan
