#include "runtime/kernels/reduce/axes.h"

namespace bpte {
namespace {

unsigned mask_of(const Dims& dims, int rank) {
  unsigned mask = 0;
  for (const int64_t dim : dims) mask |= 1U << wrap_dim(dim, rank);
  return dims.empty() ? ~0U : mask;
}

}  // namespace

Axes::Axes(const Tensor& tensor, const Dims& dims) : Axes(mask_of(dims, tensor.rank()), tensor) {}

Axes::Axes(unsigned mask, const Tensor& tensor) : sizes_(tensor.sizes), mask_(mask) {
  for (int d = 0; d < sizes_.size(); ++d) (contains(d) ? length : rows) *= sizes_[d];
}

Dims Axes::order() const {
  Dims order;
  for (const bool along : {false, true}) {
    for (int d = 0; d < sizes_.size(); ++d) {
      if (contains(d) == along) order.push_back(d);
    }
  }
  return order;
}

Dims Axes::result_sizes(bool keep_dims) const {
  Dims sizes;
  for (int d = 0; d < sizes_.size(); ++d) {
    if (keep_dims || !contains(d)) sizes.push_back(contains(d) ? 1 : sizes_[d]);
  }
  return sizes;
}

Tensor Axes::with_kept_dims(Tensor out) const {
  for (int d = 0; d < sizes_.size() && out.rank() < sizes_.size(); ++d) {
    if (contains(d)) out = out.unsqueezed(d);
  }
  return out;
}

}  // namespace bpte
