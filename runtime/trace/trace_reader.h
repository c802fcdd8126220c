#pragma once

#include <vector>

#include "runtime/trace/records.h"
#include "runtime/trace/trace.h"

namespace bpte {

// Reads what one Tracer wrote, in pieces of any size, and trusts none of it.
class TraceReader {
 public:
  // Tells every visitor of the records that `bytes` completes. Throws Error.
  void read(Bytes bytes, std::span<TraceVisitor* const> visitors);

 private:
  void dispatch(records::Kind kind, Bytes body, std::span<TraceVisitor* const> visitors);

  std::vector<std::byte> pending_;
  std::vector<TraceSite> sites_;
  bool in_block_ = false;
};

}  // namespace bpte
