#include "runtime/simd/gemm.h"

#include <algorithm>

#include "runtime/core/scratch.h"
#include "runtime/simd/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/gemm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bpte::simd::HWY_NAMESPACE {

// A tile is 6 rows of 2 vectors: 12 sums, which with the operands fill AVX2's 16 registers.
constexpr int kTileRows = 6;
constexpr int64_t kTileColumns = 2 * kLanes;
// The packed block of b stays in the L2 cache, and one tile's rows of a in L1.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 256;

// Copies b[depth, columns] into a panel that is kTileColumns wide, with zeros beyond `columns`.
HWY_INLINE void pack_panel(float* panel, MatrixView b, int64_t depth, int64_t columns) {
  if (columns == kTileColumns && b.column_stride == 1) {
    for (int64_t p = 0; p < depth; ++p) {
      store(load(b.data + p * b.row_stride), panel + p * kTileColumns);
      store(load(b.data + p * b.row_stride + kLanes), panel + p * kTileColumns + kLanes);
    }
    return;
  }
  if (columns < kTileColumns) std::fill_n(panel, depth * kTileColumns, 0.0F);
  if (b.row_stride == 1) return transpose(panel, kTileColumns, b.data, b.column_stride, depth, columns);
  for (int64_t p = 0; p < depth; ++p) {
    for (int64_t j = 0; j < columns; ++j) panel[p * kTileColumns + j] = *b.from(p, j).data;
  }
}

HWY_INLINE void finish(V sum, float* c, int64_t count) {
  if (count > 0) count >= kLanes ? store(sum, c) : store_first(sum, c, count);
}

template <int kRows>
HWY_NOINLINE void multiply_tile(float* c, int64_t c_stride, MatrixView a, const float* panel, int64_t depth,
                                int64_t columns, bool accumulate) {
  V left[kRows], right[kRows];
  HWY_UNROLL(6)
  for (int r = 0; r < kRows; ++r) {
    left[r] = accumulate ? load(c + r * c_stride) : splat(0);
    right[r] = accumulate && columns > kLanes ? load(c + r * c_stride + kLanes) : splat(0);
  }
  const float* column = a.data;
  for (int64_t p = 0; p < depth; ++p, panel += kTileColumns, column += a.column_stride) {
    const V b_left = load(panel);
    const V b_right = load(panel + kLanes);
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      const V x = splat(column[r * a.row_stride]);
      left[r] = hn::MulAdd(x, b_left, left[r]);
      right[r] = hn::MulAdd(x, b_right, right[r]);
    }
  }
  HWY_UNROLL(6)
  for (int r = 0; r < kRows; ++r) {
    finish(left[r], c + r * c_stride, columns);
    finish(right[r], c + r * c_stride + kLanes, columns - kLanes);
  }
}

// One row against columns that each lie dense in memory: dot products, with nothing to gain from packing.
void multiply_by_dots(float* c, const float* a, MatrixView b, int64_t n, int64_t k, bool accumulate) {
  for (int64_t j = 0; j < n; ++j) {
    const float* column = b.from(0, j).data;
    V even = splat(0), odd = splat(0);
    int64_t p = 0;
    for (; p + 2 * kLanes <= k; p += 2 * kLanes) {
      even = hn::MulAdd(load(a + p), load(column + p), even);
      odd = hn::MulAdd(load(a + p + kLanes), load(column + p + kLanes), odd);
    }
    for (; p < k; p += kLanes)
      even = hn::Add(even, keep_first(hn::Mul(load(a + p), load(column + p)), std::min(k - p, kLanes), splat(0)));
    c[j] = (accumulate ? c[j] : 0) + sum_of(hn::Add(even, odd));
  }
}

void multiply(float* c, int64_t c_stride, MatrixView a, MatrixView b, int64_t m, int64_t n, int64_t k,
              bool accumulate) {
  constexpr decltype(&multiply_tile<1>) kTiles[] = {multiply_tile<1>, multiply_tile<2>, multiply_tile<3>,
                                                    multiply_tile<4>, multiply_tile<5>, multiply_tile<6>};

  const ScratchArray<float> packed(std::min(k, kBlockDepth) * std::min(n + kTileColumns, kBlockColumns));
  for (int64_t first = 0; first < n; first += kBlockColumns) {
    const int64_t last = std::min(first + kBlockColumns, n);
    for (int64_t p = 0; p < k; p += kBlockDepth) {
      const int64_t depth = std::min(kBlockDepth, k - p);
      const auto panel = [&](int64_t j) { return packed.data() + (j - first) * depth; };
      for (int64_t j = first; j < last; j += kTileColumns)
        pack_panel(panel(j), b.from(p, j), depth, std::min(kTileColumns, last - j));
      for (int64_t i = 0; i < m; i += kTileRows) {
        const auto tile = kTiles[std::min<int64_t>(kTileRows, m - i) - 1];
        for (int64_t j = first; j < last; j += kTileColumns) {
          tile(c + i * c_stride + j, c_stride, a.from(i, p), panel(j), depth, std::min(kTileColumns, last - j),
               accumulate || p > 0);
        }
      }
    }
  }
}

}  // namespace bpte::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bpte::simd {

HWY_EXPORT(multiply);
HWY_EXPORT(multiply_by_dots);

void gemm(float* c, int64_t c_stride, MatrixView a, MatrixView b, int64_t m, int64_t n, int64_t k, bool accumulate) {
  const bool by_dots = k == 0 || (std::min(m, n) <= 2 && a.column_stride == 1 && b.row_stride == 1);
  if (!by_dots) return HWY_DYNAMIC_DISPATCH(multiply)(c, c_stride, a, b, m, n, k, accumulate);
  for (int64_t i = 0; i < m; ++i)
    HWY_DYNAMIC_DISPATCH(multiply_by_dots)(c + i * c_stride, a.from(i, 0).data, b, n, k, accumulate);
}

void gemm_in_order(float* c, int64_t c_stride, MatrixView a, MatrixView b, int64_t m, int64_t n, int64_t k) {
  HWY_DYNAMIC_DISPATCH(multiply)(c, c_stride, a, b, m, n, k, true);
}

}  // namespace bpte::simd
#endif
