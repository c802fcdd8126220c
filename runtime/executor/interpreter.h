#pragma once

#include <memory>

#include "runtime/executor/method_memory.h"
#include "runtime/graph/graph.h"
#include "runtime/program.h"

namespace bpte {

// Rewrites a decoded graph as the options allow, gives it memory and prepares each node. `shared` may be null.
std::unique_ptr<Method> make_method(Graph graph, size_t mutated_inputs, const LoadOptions& options,
                                    SharedState* shared);

}  // namespace bpte
