#pragma once

#include "runtime/graph/graph.h"
#include "runtime/program.h"

namespace bpte {

// The parts of MethodInfo that a graph shows as decoded: its reduced precisions and its operators not in stock.
MethodInfo describe_method(const Graph& graph);

}  // namespace bpte
