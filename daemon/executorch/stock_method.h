#pragma once

#include <executorch/runtime/executor/program.h>

#include "daemon/executorch/stock_values.h"
#include "runtime/outline.h"

namespace bpte {

// All of these outlive the method.
struct StockContext {
  const stock::Program& program;
  const stock::NamedDataMap* weights;
  const LoadOptions& options;
  // The arena in which the exporter puts the buffers that methods share; the first that needs it makes it.
  std::shared_ptr<Buffer>& shared_arena;
};

std::unique_ptr<Method> make_stock_method(const StockContext& context, std::string name, MethodOutline outline);

}  // namespace bpte
