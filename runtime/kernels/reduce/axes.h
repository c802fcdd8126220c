#pragma once

#include "runtime/core/threads.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/staging.h"

namespace bpte {

// Which dimensions of a tensor an operator runs along. Staged in `order()`, the tensor is `rows` rows of `length`.
class Axes {
 public:
  // No dims means all of them.
  Axes(const Tensor& tensor, const Dims& dims);
  static Axes none(const Tensor& tensor) { return {0U, tensor}; }

  bool contains(int64_t dim) const { return (mask_ >> dim & 1U) != 0; }
  Dims order() const;
  Dims result_sizes(bool keep_dims) const;
  // A reduction's output with the reduced dimensions put back at size 1.
  Tensor with_kept_dims(Tensor out) const;

  int64_t rows = 1;
  int64_t length = 1;

 private:
  Axes(unsigned mask, const Tensor& tensor);

  Dims sizes_;
  unsigned mask_;
};

}  // namespace bpte
