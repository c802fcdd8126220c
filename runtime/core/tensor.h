#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/core/dims.h"
#include "runtime/core/dtype.h"

namespace bpte {

// A strided view of elements that it does not own. Strides count elements and may be zero or negative.
struct Tensor {
  DType dtype = DType::kF32;
  Dims sizes;
  Dims strides;
  std::byte* data = nullptr;

  // Row-major.
  static Tensor contiguous(DType dtype, const Dims& sizes, const void* data = nullptr);
  // Dense, with `order` listing the dimensions from outermost to innermost in memory.
  static Tensor dense(DType dtype, const Dims& sizes, const Dims& order, const void* data = nullptr);

  int rank() const { return sizes.size(); }
  int64_t numel() const { return sizes.product(); }
  size_t byte_count() const { return static_cast<size_t>(numel()) * size_of(dtype); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  // In elements from `data`.
  int64_t offset_of(const Dims& index) const {
    int64_t offset = 0;
    for (int d = 0; d < rank(); ++d) offset += index[d] * strides[d];
    return offset;
  }

  // Dimensions of size 1 never count against these.
  bool is_contiguous() const;
  // Contiguous under some order of its dimensions.
  bool is_dense() const;
  // Dense with its dimensions in `order`.
  bool has_order(const Dims& order) const { return permuted(order).is_contiguous(); }
  // Dimensions by falling stride.
  Dims memory_order() const;

  // The same elements seen another way. Arguments must be in range; a tensor without data stays without.
  Tensor permuted(const Dims& order) const;
  Tensor transposed(int a, int b) const;
  Tensor narrowed(int dim, int64_t start, int64_t length, int64_t step = 1) const;
  Tensor selected(int dim, int64_t index) const;
  Tensor unsqueezed(int dim) const;
  Tensor shifted(int64_t elements) const;
  // Throws unless the sizes broadcast.
  Tensor expanded(const Dims& to) const;
  // Sizes with the same product. Nothing if the strides do not allow it.
  std::optional<Tensor> reshaped(const Dims& to) const;
  // A complex tensor as reals with a last dimension of 2.
  Tensor as_real_pairs() const;
};

// Throws kRefused for a negative size or a total past 2^62 bytes.
size_t checked_byte_count(DType dtype, const Dims& sizes);

// Throws unless they broadcast together.
Dims broadcast_sizes(const Dims& a, const Dims& b);

// Whether `order` holds each of 0 .. rank - 1 once.
bool is_permutation(const Dims& order, int rank);

// 0, 2, ..., rank - 1, 1.
Dims channels_last_order(int rank);

}  // namespace bpte
