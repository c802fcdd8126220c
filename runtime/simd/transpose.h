#pragma once

#include <cstdint>

namespace bpte::simd {

// to[r * to_stride + c] = from[c * from_stride + r], bit for bit, for any 4-byte elements.
void transpose(float* to, int64_t to_stride, const float* from, int64_t from_stride, int64_t rows, int64_t columns);

}  // namespace bpte::simd
