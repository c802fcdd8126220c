#pragma once

#include <span>
#include <string>

#include "runtime/trace/trace.h"

namespace bpte {

// Tells the visitors of an ETDump's blocks and spans, in its own ticks. A file does not name its method, so `method`
// does. The first of a case's several executions counts as a warm-up. `file` is aligned to 8. Throws Error.
void read_etdump(Bytes file, const std::string& method, std::span<TraceVisitor* const> visitors);

// The outputs of the first execution that logged any. Their bytes are copied into `storage`. Throws Error.
std::vector<Argument> read_etdump_outputs(Bytes file, Bytes debug_buffer, std::vector<Buffer>& storage);

}  // namespace bpte
