#include "runtime/kernels/staging.h"

#include "runtime/core/copy.h"

namespace bpte {

Staged::Staged(const Tensor& original, DType dtype, const Dims& order, Use use)
    : original_(original),
      tensor_(Tensor::dense(dtype, original.sizes, order, original.data)),
      borrowed_(original.dtype == dtype && original.has_order(order)),
      use_(use),
      scratch_(borrowed_ ? 0 : checked_byte_count(dtype, original.sizes)) {
  if (borrowed_) return;
  tensor_.data = scratch_.data();
  if (use != Use::kWrite) copy(tensor_, original_);
}

Staged::~Staged() {
  if (!borrowed_ && use_ != Use::kRead) copy(original_, tensor_);
}

}  // namespace bpte
