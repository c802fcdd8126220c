#pragma once

#include "runtime/graph/graph.h"
#include "runtime/program.h"

namespace bpte {

// The parts of MethodInfo that a graph shows as decoded: its reduced precisions, its operators not in stock and those
// that it emulates.
MethodInfo describe_method(const Graph& graph);

}  // namespace bpte
