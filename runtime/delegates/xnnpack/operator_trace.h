#pragma once

#include <vector>

#include "runtime/core/xnnpack_library.h"
#include "runtime/graph/graph.h"
#include "runtime/trace/tracer.h"

namespace bpte::xnnpack {

// Turns the library's own timings, which are in whole microseconds, into spans of the blob's nodes.
class OperatorTrace {
 public:
  // `runtime` was made from `body` with XNN_FLAG_BASIC_PROFILING, and has the shapes that `body` now has.
  OperatorTrace(xnn_runtime_t runtime, Graph& body, int32_t instruction, Tracer& tracer);

  // Of the last invocation, which began at `start`.
  void add_spans(uint64_t start, Tracer& tracer);

 private:
  xnn_runtime_t runtime_;
  std::vector<SiteId> sites_;
  std::vector<uint64_t> microseconds_;
};

}  // namespace bpte::xnnpack
