#pragma once

#include "bundled/bundle.h"
#include "bundled/plan.h"
#include "bundled/verdict.h"

namespace bpte {

// Executes the case `plan.repeat` times, each from the method's present state, and judges every execution. Fills in
// `result`, whose method and index say which case it is. The engine's exceptions pass through.
void run_case(Method& method, const TestCase& test, const RunPlan& plan, Observer* observer, CaseResult& result);

}  // namespace bpte
