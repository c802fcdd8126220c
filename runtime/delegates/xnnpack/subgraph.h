#pragma once

#include <algorithm>
#include <span>

#include "runtime/core/xnnpack_library.h"
#include "runtime/graph/graph.h"

namespace bpte::xnnpack {

using Subgraph = std::unique_ptr<xnn_subgraph, XnnpackDeleter<xnn_delete_subgraph>>;

// Sizes, or any other Dims, as the library takes them.
class SizeArray {
 public:
  explicit SizeArray(const Dims& dims) { std::copy(dims.begin(), dims.end(), items_.begin()); }
  const size_t* data() const { return items_.data(); }

 private:
  std::array<size_t, kMaxRank> items_{};
};

// The library's form of a legal graph whose values have their sizes. `externals` are the inputs that it reads and
// then its outputs; the i-th gets external id i.
Subgraph define_subgraph(Graph& graph, std::span<const ValueId> externals);

}  // namespace bpte::xnnpack
