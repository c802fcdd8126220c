#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "runtime/core/tensor.h"

namespace bpte {

// Rewrites tensors of equal sizes, in step, for the longest inner loop: dimensions go into the first tensor's
// memory order, those of size 1 are dropped, and neighbours that every tensor steps through evenly are merged.
// At least one dimension remains.
void merge_dimensions(std::span<Tensor> tensors);

// Calls visit(offsets, length) for each run along the last dimension within elements [begin, end) of tensors of
// equal sizes. offsets[i] is where the run starts in tensor i, in elements.
template <size_t kCount, class Visit>
void for_each_run(std::span<const Tensor, kCount> tensors, int64_t begin, int64_t end, const Visit& visit) {
  const Dims& sizes = tensors[0].sizes;
  const int last = sizes.size() - 1;
  Dims index = unravel(begin, sizes);
  std::array<int64_t, kCount> offsets;
  for (size_t i = 0; i < kCount; ++i) offsets[i] = tensors[i].offset_of(index);
  while (begin < end) {
    const int64_t length = std::min(end - begin, sizes[last] - index[last]);
    visit(offsets, length);
    begin += length;
    for (int d = last; d > 0; --d) {
      for (size_t i = 0; i < kCount; ++i) offsets[i] += tensors[i].strides[d - 1] - index[d] * tensors[i].strides[d];
      index[d] = 0;
      if (++index[d - 1] < sizes[d - 1]) break;
    }
  }
}

}  // namespace bpte
