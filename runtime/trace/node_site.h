#pragma once

#include "runtime/graph/graph.h"
#include "runtime/trace/trace.h"

namespace bpte {

// A node's name, present shapes and, for ATen's products and convolutions, its arithmetic. The caller says where it is.
TraceSite site_of(const Graph& graph, const Node& node, TraceSite::Kind kind);

}  // namespace bpte
