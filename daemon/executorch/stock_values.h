#pragma once

#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/result.h>

#include "daemon/executorch/stock_engine.h"
#include "runtime/core/error.h"
#include "runtime/program.h"

// The stock runtime's values and errors as ours. Its headers declare a newer FlatBuffers than ours may be, so no
// source in this folder includes a generated header.
namespace bpte {

namespace stock = executorch::runtime;

inline void checked(stock::Error error, std::string_view action) {
  if (error != stock::Error::Ok) fail_in_stock_runtime(static_cast<uint32_t>(error), action);
}

template <class T>
T checked(stock::Result<T>&& result, std::string_view action) {
  checked(result.error(), action);
  return std::move(result.get());
}

// A tensor is a view of the runtime's own. A list reads as None.
Argument argument_of(const stock::EValue& value);

}  // namespace bpte
