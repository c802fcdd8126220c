#include "runtime/core/loop_nest.h"

namespace bpte {

void merge_dimensions(std::span<Tensor> tensors) {
  if (!tensors[0].is_contiguous()) {
    const Dims order = tensors[0].memory_order();
    for (Tensor& tensor : tensors) tensor = tensor.permuted(order);
  }
  const Dims sizes = tensors[0].sizes;
  Dims merged;
  for (int d = 0; d < sizes.size(); ++d) {
    if (sizes[d] == 1) continue;
    const int last = merged.size() - 1;
    const bool joins = last >= 0 && std::ranges::all_of(tensors, [&](const Tensor& tensor) {
                         return tensor.strides[last] == tensor.strides[d] * sizes[d];
                       });
    if (joins) {
      merged.back() *= sizes[d];
    } else {
      merged.push_back(sizes[d]);
    }
    for (Tensor& tensor : tensors) tensor.strides[merged.size() - 1] = tensor.strides[d];
  }
  for (Tensor& tensor : tensors) {
    tensor.sizes = merged.empty() ? Dims{1} : merged;
    tensor.strides = merged.empty() ? Dims{1} : tensor.strides.slice(0, merged.size());
  }
}

}  // namespace bpte
