#include "runtime/kernels/layout/moving.h"

#include <algorithm>
#include <utility>

#include "runtime/core/copy.h"

namespace bpte {

Operator moving(std::string_view name, std::string_view signature, Kernel shape, void (*kernel)(const Call&, Copier),
                unsigned traits) {
  return {name,
          signature,
          std::move(shape),
          [kernel](const Call& call) { kernel(call, plain_copy); },
          [kernel](const Call& call) -> Action { return [kernel, &call] { kernel(call, copy); }; },
          traits};
}

Tensor sliced(const Tensor& self, int64_t dim, int64_t start, int64_t end, int64_t step) {
  require(self.rank() > 0, "a 0-d tensor cannot be sliced");
  require(step > 0, "argument 'step' is {} and must be positive", step);
  const int axis = wrap_dim(dim, self.rank());
  const int64_t size = self.sizes[axis];
  const auto bound = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size); };
  const int64_t span = bound(end) - bound(start);
  return self.narrowed(axis, bound(start), span > 0 ? (span - 1) / step + 1 : 0, step);
}

Tensor select_index(const Tensor& self, int64_t dim, int64_t index) {
  require(self.rank() > 0, "a 0-d tensor cannot be indexed");
  const int axis = wrap_dim(dim, self.rank());
  const int64_t size = self.sizes[axis];
  require(index >= -size && index < size, "argument 'index' is {}, out of range for dim {} of size {}", index, axis,
          size);
  return self.selected(axis, index < 0 ? index + size : index);
}

Tensor diagonal_of(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const int row = wrap_dim(dim1, self.rank());
  const int column = wrap_dim(dim2, self.rank());
  require(row != column, "both diagonal dimensions are {}", row);
  offset = std::clamp(offset, -self.sizes[row], self.sizes[column]);
  const int64_t first_row = std::max<int64_t>(-offset, 0);
  const int64_t first_column = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(self.sizes[row] - first_row, self.sizes[column] - first_column);
  Tensor result = self.narrowed(row, first_row, length).narrowed(column, first_column, length);
  result = result.selected(std::max(row, column), 0).selected(std::min(row, column), 0);
  result.sizes.push_back(length);
  result.strides.push_back(self.strides[row] + self.strides[column]);
  return result;
}

}  // namespace bpte
