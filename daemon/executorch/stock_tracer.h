#pragma once

#include <executorch/runtime/core/event_tracer.h>

#include "daemon/executorch/stock_values.h"

namespace bpte {

// Passes the stock runtime's events on to the options' tracer; null if they have none, since with any tracer the
// runtime's delegates time each operator. `instructions` names each instruction, and outlives the result.
std::unique_ptr<stock::EventTracer> make_stock_tracer(const std::vector<std::string>& instructions,
                                                      const LoadOptions& options);

}  // namespace bpte
