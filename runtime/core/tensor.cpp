#include "runtime/core/tensor.h"

#include <algorithm>
#include <utility>

#include "runtime/core/error.h"

namespace bpte {

Tensor Tensor::contiguous(DType dtype, const Dims& sizes, const void* data) {
  return dense(dtype, sizes, Dims::iota(sizes.size()), data);
}

Tensor Tensor::dense(DType dtype, const Dims& sizes, const Dims& order, const void* data) {
  Tensor result{dtype, sizes, sizes, static_cast<std::byte*>(const_cast<void*>(data))};
  uint64_t stride = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    result.strides[order[i]] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(std::max<int64_t>(sizes[order[i]], 1));
  }
  return result;
}

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  for (int d = rank() - 1; d >= 0; --d) {
    if (sizes[d] != 1 && strides[d] != expected) return numel() == 0;
    expected *= sizes[d];
  }
  return true;
}

bool Tensor::is_dense() const { return is_contiguous() || has_order(memory_order()); }

Dims Tensor::memory_order() const {
  // An insertion sort: stable, and unlike std::stable_sort it allocates nothing.
  Dims order = Dims::iota(rank());
  for (int i = 1; i < rank(); ++i) {
    for (int j = i; j > 0 && strides[order[j - 1]] < strides[order[j]]; --j) std::swap(order[j - 1], order[j]);
  }
  return order;
}

Tensor Tensor::permuted(const Dims& order) const {
  Tensor result = *this;
  for (int d = 0; d < rank(); ++d) {
    result.sizes[d] = sizes[order[d]];
    result.strides[d] = strides[order[d]];
  }
  return result;
}

Tensor Tensor::transposed(int a, int b) const {
  Tensor result = *this;
  std::swap(result.sizes[a], result.sizes[b]);
  std::swap(result.strides[a], result.strides[b]);
  return result;
}

Tensor Tensor::narrowed(int dim, int64_t start, int64_t length, int64_t step) const {
  Tensor result = shifted(length > 0 ? start * strides[dim] : 0);
  result.sizes[dim] = length;
  if (length > 1) result.strides[dim] *= step;
  return result;
}

Tensor Tensor::selected(int dim, int64_t index) const {
  Tensor result = shifted(index * strides[dim]);
  result.sizes.erase(dim);
  result.strides.erase(dim);
  return result;
}

Tensor Tensor::unsqueezed(int dim) const {
  Tensor result = *this;
  result.sizes.insert(dim, 1);
  result.strides.insert(dim, dim < rank() ? sizes[dim] * strides[dim] : 1);
  return result;
}

Tensor Tensor::shifted(int64_t elements) const {
  Tensor result = *this;
  if (data != nullptr) result.data += elements * static_cast<int64_t>(size_of(dtype));
  return result;
}

Tensor Tensor::expanded(const Dims& to) const {
  const int added = to.size() - rank();
  require(added >= 0, "shape {} does not broadcast to {}", sizes, to);
  Tensor result{dtype, to, Dims::filled(to.size(), 0), data};
  for (int d = 0; d < rank(); ++d) {
    require(sizes[d] == to[added + d] || sizes[d] == 1, "shape {} does not broadcast to {}", sizes, to);
    if (sizes[d] == to[added + d]) result.strides[added + d] = strides[d];
  }
  return result;
}

std::optional<Tensor> Tensor::reshaped(const Dims& to) const {
  Tensor result = contiguous(dtype, to, data);
  if (is_contiguous()) return result;
  // From the innermost dimension out, each new size is cut from a run of evenly spaced elements.
  int source = rank();
  int64_t run = 1;
  int64_t stride = 1;
  for (int d = to.size() - 1; d >= 0; --d) {
    while (run % to[d] != 0) {
      --source;
      if (sizes[source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != run * stride) return std::nullopt;
      run *= sizes[source];
    }
    result.strides[d] = stride;
    stride *= to[d];
    run /= to[d];
  }
  return result;
}

Tensor Tensor::as_real_pairs() const {
  Tensor result = *this;
  result.dtype = real_part_of(dtype);
  for (int64_t& stride : result.strides) stride *= 2;
  result.sizes.push_back(2);
  result.strides.push_back(1);
  return result;
}

size_t checked_byte_count(DType dtype, const Dims& sizes) {
  // Zero sizes count as 1 against the limit, so that no stride or partial product of an empty tensor overflows.
  auto extent = static_cast<int64_t>(size_of(dtype));
  for (const int64_t size : sizes) {
    require(size >= 0, "shape {} has a negative size", sizes);
    const bool overflows = __builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent);
    require(!overflows && extent <= int64_t{1} << 62, "shape {} is too large for any memory", sizes);
  }
  return static_cast<size_t>(sizes.product()) * size_of(dtype);
}

Dims broadcast_sizes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  const int added = result.size() - shorter.size();
  for (int d = 0; d < shorter.size(); ++d) {
    int64_t& size = result[added + d];
    require(size == shorter[d] || size == 1 || shorter[d] == 1, "shapes {} and {} do not broadcast", a, b);
    if (size == 1) size = shorter[d];
  }
  return result;
}

bool is_permutation(const Dims& order, int rank) {
  const Dims all = Dims::iota(rank);
  return std::is_permutation(order.begin(), order.end(), all.begin(), all.end());
}

Dims channels_last_order(int rank) {
  Dims order = Dims::iota(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace bpte
