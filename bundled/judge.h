#pragma once

#include <span>
#include <string>
#include <vector>

#include "bundled/plan.h"
#include "bundled/verdict.h"
#include "runtime/program.h"

namespace bpte {

struct Judgement {
  Verdict verdict;  // kPass, kUnchecked or kMismatch.
  std::vector<Difference> differences;
  std::vector<std::string> warnings;
};

// Holds one execution's outputs against those that the case at `place` expects.
Judgement judge(std::span<const Argument> actual, std::span<const Argument> expected, const MethodInfo& method,
                const RunPlan& plan, Place place);

}  // namespace bpte
