#pragma once

#include <cstddef>

namespace bpte {

// SIMD screens for the comparison. True means that every pair is equal, both NaN, or within atol + rtol * |expected|.
// False proves nothing: pairs within a millionth of the bound are left to the exact test.
bool surely_close(const float* actual, const float* expected, size_t count, double rtol, double atol);
bool surely_close(const double* actual, const double* expected, size_t count, double rtol, double atol);

}  // namespace bpte
