#pragma once

#include <cstddef>

#include "runtime/core/dtype.h"

namespace bpte {

// A SIMD screen for the comparison. True means that every pair is equal, both NaN, or within atol + rtol * |expected|.
// False proves nothing: pairs within a millionth of the bound, and dtypes but f16, bf16, f32 and f64, are left to the
// exact test.
bool surely_close(DType dtype, const void* actual, const void* expected, size_t count, double rtol, double atol);

}  // namespace bpte
