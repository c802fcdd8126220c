#pragma once

#include <functional>
#include <memory>

#include "runtime/trace/trace.h"

namespace bpte {

// Builds the ETDump of one method, in a form that ExecuTorch's Inspector accepts.
class EtdumpWriter : public TraceVisitor {
 public:
  // The whole file, which lasts as long as the writer. Nothing may be added afterwards.
  virtual Bytes finish() = 0;
  // It reached the size limit and left the later events out.
  virtual bool is_full() const = 0;
};

// `append` is given the debug buffer, piece by piece.
std::unique_ptr<EtdumpWriter> make_etdump_writer(std::function<void(Bytes)> append);

}  // namespace bpte
