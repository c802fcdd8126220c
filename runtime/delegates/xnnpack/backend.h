#pragma once

#include "runtime/graph/backend.h"

namespace bpte::xnnpack {

extern const Backend kBackend;

// Value i of the graph is value i of the blob. A node's origin is its index in the blob.
Graph decode(Bytes bytes, const WeightFinder& find_weights);

// Replaces the nodes that the library lacks with ones that it has. `widen_f16` is for CPUs without f16 kernels.
void legalize(Graph& graph, bool widen_f16);

}  // namespace bpte::xnnpack
