#include "bundled/judge.h"

#include <array>
#include <cmath>

#include "tests/support/checks.h"

namespace bpte::testing {
namespace {

const std::array<float, 2> kOnes{1, 1};
const std::array<float, 2> kNearOnes{1, 1.04F};
const std::array<float, 2> kWithNan{1, NAN};

Argument pair(const std::array<float, 2>& elements, DType dtype = DType::kF32, const Dims& sizes = {2}) {
  return Tensor::contiguous(dtype, sizes, elements.data());
}

Judgement judged(const std::vector<Argument>& actual, const std::vector<Argument>& expected,
                 const std::vector<Rule>& rules = {}, const MethodInfo& method = {}) {
  return judge(actual, expected, method, {.rules = rules}, {"forward", 0});
}

void check_mismatch(const Judgement& judgement, const std::string& words) {
  CHECK(judgement.verdict.status == Status::kMismatch);
  CHECK_CONTAINS(judgement.verdict.message, words);
}

bool passes(const Judgement& judgement) { return judgement.verdict.status == Status::kPass; }

TEST_CASE("outputs must agree in number, kind, dtype and shape") {
  check_mismatch(judged({pair(kOnes), pair(kOnes)}, {pair(kOnes)}), "number of outputs is 2, and the case expects 1");
  check_mismatch(judged({}, {pair(kOnes)}, {{{}, {.first_output_only = true}}}), "number of outputs is 0");
  check_mismatch(judged({Argument{}}, {pair(kOnes)}), "None");
  check_mismatch(judged({pair(kOnes, DType::kI32)}, {pair(kOnes)}), "is i32 [2], expected f32 [2]");
  check_mismatch(judged({pair(kOnes, DType::kF32, {1, 2})}, {pair(kOnes)}), "is f32 [1, 2], expected f32 [2]");
  check_mismatch(judged({Scalar(int64_t{3})}, {Scalar(int64_t{4})}), "is 3, expected 4");
  CHECK(passes(judged({Scalar(true), Scalar(0.5)}, {Scalar(true), Scalar(0.5)})));
}

TEST_CASE("a case that compares nothing does not pass") {
  CHECK(judged({pair(kOnes)}, {}).verdict.status == Status::kUnchecked);
  CHECK(judged({pair(kOnes)}, {pair(kOnes)}, {{{.outputs = {0}}, {.skip = true}}}).verdict.status ==
        Status::kUnchecked);
}

TEST_CASE("expected outputs may leave out the mutated inputs") {
  const MethodInfo method{.mutated_inputs = 1};
  const std::vector<Argument> actual{pair(kNearOnes), pair(kOnes)};
  CHECK(passes(judged(actual, {pair(kOnes)}, {}, method)));
  CHECK(passes(judged(actual, actual, {}, method)));
  check_mismatch(judged(actual, {pair(kNearOnes)}, {}, method), "output 0");
  check_mismatch(judged(actual, {pair(kOnes), pair(kOnes)}, {}, method), "output 0");
}

TEST_CASE("rules reach single outputs, and later ones win") {
  const std::vector<Argument> actual{pair(kOnes), pair(kNearOnes)};
  const std::vector<Argument> expected{pair(kOnes), pair(kOnes)};
  const Rule loose_second{{.outputs = {1}}, {.atol = 0.1}};
  CHECK(passes(judged(actual, expected, {loose_second})));
  CHECK(passes(judged(actual, expected, {{{}, {.first_output_only = true}}})));
  check_mismatch(judged(actual, expected, {{{.outputs = {0}}, {.atol = 0.1}}}), "output 1");
  check_mismatch(judged(actual, expected, {{{.methods = {"back*"}}, {.atol = 0.1}}}), "output 1");
  check_mismatch(judged(actual, expected, {loose_second, {{}, {.atol = 0.01}}}), "atol 0.01");
}

TEST_CASE("reduced precision is named with a tolerance that passes, and widens nothing") {
  const MethodInfo method{.reduced_precisions = {"int8"}};
  const Judgement judgement = judged({pair(kNearOnes)}, {pair(kOnes)}, {}, method);
  check_mismatch(judgement, "computes in int8");
  check_mismatch(judgement, "--atol 0.04 would pass");
  CHECK(passes(judged({pair(kNearOnes)}, {pair(kOnes)}, {{{}, {.atol = 0.04}}}, method)));
  CHECK(judged({pair(kWithNan)}, {pair(kOnes)}, {}, method).verdict.message.find("would pass") == std::string::npos);
}

TEST_CASE("the RMS metric has an error level and a warning level") {
  const Rule by_rms{{}, {.metric = Metric::kRms}};
  CHECK(judged({pair(kOnes)}, {pair(kOnes)}, {by_rms}).warnings.empty());
  const Judgement warned = judged({pair(kNearOnes)}, {pair(kOnes)}, {by_rms});
  CHECK(passes(warned));
  CHECK_CONTAINS(warned.warnings.at(0), "RMS error 0.0283 is above the warning level 1e-05");
  check_mismatch(judged({pair(kNearOnes)}, {pair(kOnes)}, {by_rms, {{}, {.rms_error = 0.02}}}), "error level 0.02");
  check_mismatch(judged({pair(kWithNan)}, {pair(kOnes)}, {by_rms}), "is nan");
}

}  // namespace
}  // namespace bpte::testing
