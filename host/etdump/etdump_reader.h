#pragma once

#include <span>
#include <string>

#include "runtime/trace/trace.h"

namespace bpte {

// Tells the visitors of an ETDump's blocks and spans, in its own ticks. A file does not name its method, so `method`
// does. The first of a case's several executions counts as a warm-up. `file` is aligned to 8. Throws Error.
void read_etdump(Bytes file, const std::string& method, std::span<TraceVisitor* const> visitors);

}  // namespace bpte
