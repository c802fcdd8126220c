#include "bundled/case_runner.h"

#include <algorithm>
#include <chrono>

#include "bundled/judge.h"

namespace bpte {
namespace {

using Clock = std::chrono::steady_clock;

Latency summarize(std::vector<double>& milliseconds) {
  std::ranges::sort(milliseconds);
  const size_t count = milliseconds.size();
  return {(milliseconds[(count - 1) / 2] + milliseconds[count / 2]) / 2, milliseconds.front(), milliseconds.back()};
}

}  // namespace

void run_case(Method& method, const TestCase& test, const RunPlan& plan, Observer* observer, CaseResult& result) {
  const bool restores = plan.repeat > 1 && method.info().has_state;
  const State start = restores ? method.save_state() : State{};
  std::vector<double> milliseconds;
  milliseconds.reserve(plan.repeat);
  for (uint32_t round = 0; round < plan.repeat; ++round) {
    if (restores && round > 0) method.restore_state(start);
    const Clock::time_point before = Clock::now();
    const std::span<const Argument> outputs = method.execute(test.inputs);
    milliseconds.push_back(std::chrono::duration<double, std::milli>(Clock::now() - before).count());
    ++result.executions;
    if (observer != nullptr) observer->enter(-1, {});

    Judgement judgement = judge(outputs, test.expected, method.info(), plan, {result.method, result.index});
    if (result.warnings.empty()) result.warnings = std::move(judgement.warnings);
    if (result.mismatched_executions == 0) {
      result.verdict = judgement.verdict;
      result.differences = std::move(judgement.differences);
    }
    result.mismatched_executions += judgement.verdict.status == Status::kMismatch;
  }
  result.latency = summarize(milliseconds);
  if (result.mismatched_executions > 0 && result.mismatched_executions < result.executions) {
    result.verdict.message = fmt::format("flaky, in {} of {} executions: {}", result.mismatched_executions,
                                         result.executions, result.verdict.message);
  }
}

}  // namespace bpte
