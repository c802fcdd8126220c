#include "bundled/verdict.h"

#include <new>

#include "runtime/core/error.h"

namespace bpte {

Verdict verdict_of(const std::exception& exception) {
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return {Status::kError, "the device ran out of memory"};
  }
  if (dynamic_cast<const RunnerCrash*>(&exception) != nullptr) return {Status::kCrash, exception.what()};
  const auto* error = dynamic_cast<const Error*>(&exception);
  const Fault fault = error != nullptr ? error->fault() : Fault::kRefused;
  if (fault == Fault::kInvalid) return {Status::kInvalid, exception.what()};
  return {fault == Fault::kUnsupported ? Status::kUnsupported : Status::kError, exception.what()};
}

}  // namespace bpte
