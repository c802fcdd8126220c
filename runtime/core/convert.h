#pragma once

#include <cstdint>

#include "runtime/core/dtype.h"

namespace bpte {

// Converts `count` elements as PyTorch's casts do. Strides count elements; pointers are aligned for their types.
using Converter = void (*)(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count);

// Plain scalar loops.
Converter plain_converter(DType to, DType from);

// The same results, with SIMD for the common pairs.
Converter converter(DType to, DType from);

}  // namespace bpte
