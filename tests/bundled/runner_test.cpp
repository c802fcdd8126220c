#include "bundled/runner.h"

#include <functional>
#include <new>

#include "runtime/core/error.h"
#include "tests/support/bundle_writer.h"
#include "tests/support/checks.h"

namespace bpte::testing {
namespace {

constexpr float kRefusedInput = -1;
constexpr float kGreedyInput = -2;

// Methods whose names start with "sum" return a running sum; "absent" cannot be loaded; any other returns its input.
struct FakeEngine final : Engine {
  class FakeMethod final : public Method {
   public:
    FakeMethod(FakeEngine& engine, bool has_state, bool shares)
        : engine_(engine), info_{has_state}, sum_(shares ? engine.shared_sum : own_sum_) {}

    const MethodInfo& info() const override { return info_; }

    std::span<const Argument> execute(std::span<const Argument> inputs) override {
      const float input = *std::get<Tensor>(inputs[0]).as<float>();
      result_ = (info_.has_state ? sum_ += input : input) + engine_.noise(engine_.executions++);
      require(input != kRefusedInput, "bad input");
      if (input == kGreedyInput) throw std::bad_alloc();
      return {&output_, 1};
    }

    State save_state() override {
      State state;
      state.emplace_back(std::as_bytes(std::span(&sum_, 1)));
      return state;
    }
    void restore_state(const State& state) override { sum_ = *state[0].as<float>(); }
    void reset_state() override { sum_ = 0; }

   private:
    FakeEngine& engine_;
    MethodInfo info_;
    float own_sum_ = 0;
    float& sum_;
    float result_ = 0;
    Argument output_ = Tensor::contiguous(DType::kF32, {1}, &result_);
  };

  struct FakeProgram final : LoadedProgram {
    FakeProgram(FakeEngine& owner, bool share) : engine(owner), shares(share) {}
    std::unique_ptr<Method> load_method(std::string_view name) override {
      if (name == "absent") fail(Fault::kUnsupported, "no such operator");
      return std::make_unique<FakeMethod>(engine, name.starts_with("sum"), shares);
    }
    FakeEngine& engine;
    bool shares;
  };

  std::unique_ptr<LoadedProgram> open(const Bundle& /*bundle*/, std::span<const DataFile> /*data_files*/,
                                      const LoadOptions& options) override {
    shared_sum = 0;
    return std::make_unique<FakeProgram>(*this, options.share_state);
  }

  std::function<float(int)> noise = [](int /*execution*/) { return 0.0F; };
  int executions = 0;
  float shared_sum = 0;
};

StoredSuite suite(const std::string& method, const std::vector<std::pair<float, float>>& pairs) {
  StoredSuite result{method};
  for (const auto& [input, output] : pairs) result.cases.push_back({{StoredTensor{{input}}}, {StoredTensor{{output}}}});
  return result;
}

const StoredSuite kCarried = suite("sum", {{1, 1}, {2, 3}, {3, 6}});
const StoredSuite kFresh = suite("sum", {{1, 1}, {2, 2}, {3, 3}});

struct Run : RunListener {
  void begin(const Step& /*step*/, double seconds) override { limits.push_back(seconds); }
  void report(const CaseResult& result) override { results.push_back(result); }

  void use(StatePolicy policy) { plan.rules.push_back({{}, {.state = policy}}); }

  // Returns the cases' statuses.
  std::string operator()(const std::vector<StoredSuite>& suites) {
    results.clear();
    engine.executions = 0;
    const Buffer file = write_bundle(suites);
    verdict = run_bundle({file.bytes(), {}, plan, resume}, engine, *this);
    std::string text;
    for (const CaseResult& result : results)
      text.append(text.empty() ? "" : " ").append(name_of(result.verdict.status));
    return text;
  }

  FakeEngine engine;
  RunPlan plan;
  Resume resume;
  std::vector<double> limits;
  std::vector<CaseResult> results;
  Verdict verdict;
};

TEST_CASE("every case of every method runs once, whatever happens to the others") {
  Run run;
  CHECK(run({suite("a", {{1, 1}, {kRefusedInput, 0}, {kGreedyInput, 0}, {2, 3}, {4, 4}}), suite("absent", {{1, 1}}),
             suite("b", {{1, 1}})}) == "pass error error mismatch pass unsupported pass");
  CHECK(run.engine.executions == 6);
  CHECK_CONTAINS(run.results[2].verdict.message, "out of memory");
  CHECK_FALSE(run.results[0].state);
}

TEST_CASE("a bundle without cases is an error, and one that the filter empties is skipped") {
  Run run;
  CHECK(run({suite("a", {})}).empty());
  CHECK(run.verdict.status == Status::kError);
  run.plan.filter.methods = {"b*"};
  CHECK(run({suite("a", {{1, 1}})}).empty());
  CHECK(run.verdict == Verdict{Status::kSkipped, "no case matches the filter"});
}

TEST_CASE("auto passes a whole suite under either policy and says which") {
  Run run;
  CHECK(run({kCarried}) == "pass pass pass");
  CHECK(run.results[2].state == StatePolicy::kCarry);
  CHECK(run.engine.executions == 3);
  CHECK(run({kFresh}) == "pass pass pass");
  CHECK(run.results[0].state == StatePolicy::kFresh);
}

TEST_CASE("auto does not mix the policies within a method") {
  Run run;
  CHECK(run({suite("sum", {{1, 1}, {2, 3}, {3, 3}})}) == "pass pass mismatch");
  CHECK_CONTAINS(run.results[2].verdict.message, "both state policies");
}

TEST_CASE("auto gives no second chance to a flaky result or an error") {
  Run run;
  CHECK(run({suite("sum", {{1, 1}, {2, 2}, {kRefusedInput, 0}, {3, 3}})}) == "pass mismatch error error");
  CHECK(run.engine.executions == 3);
  run.engine.noise = [](int execution) { return execution == 1 ? 9.0F : 0.0F; };
  CHECK(run({suite("sum", {{0, 0}, {0, 0}})}) == "pass mismatch");
  CHECK_CONTAINS(run.results[1].verdict.message, "flaky");
}

TEST_CASE("a chosen policy is the only one tried") {
  Run run;
  run.use(StatePolicy::kCarry);
  CHECK(run({kFresh}) == "pass mismatch mismatch");
  run.use(StatePolicy::kFresh);
  CHECK(run({kCarried}) == "pass mismatch mismatch");
  CHECK(run({suite("sum", {{kRefusedInput, 0}, {2, 2}})}) == "error pass");
}

TEST_CASE("repeats start from the same state, and each is compared") {
  Run run;
  run.plan.repeat = 4;
  CHECK(run({kCarried}) == "pass pass pass");
  CHECK(run.engine.executions == 12);
  run.engine.noise = [](int execution) { return execution == 2 ? 1.0F : 0.0F; };
  CHECK(run({suite("a", {{1, 1}})}) == "mismatch");
  CHECK_CONTAINS(run.results[0].verdict.message, "in 1 of 4 executions");
}

TEST_CASE("under carry a filter or a skip still replays the earlier cases") {
  Run run;
  run.plan.filter.cases = {1};
  CHECK(run({kCarried}) == "pass");
  CHECK(run.engine.executions == 2);
  CHECK(run({suite("a", {{1, 1}, {2, 2}})}) == "pass");
  CHECK(run.engine.executions == 1);
  CHECK(run({suite("sum", {{kRefusedInput, 0}, {2, 1}})}) == "error");
  CHECK_CONTAINS(run.results[0].verdict.message, "lost when sum case 0 ended in error: bad input");
  run.plan = {.rules = {{{.cases = {1}}, {.skip = true}}}};
  CHECK(run({kCarried}) == "pass skipped pass");
}

TEST_CASE("shared state follows the order of methods") {
  const std::vector<StoredSuite> suites{suite("sum_a", {{1, 3}}), suite("sum_b", {{2, 2}})};
  Run run;
  run.use(StatePolicy::kShared);
  CHECK(run(suites) == "mismatch mismatch");
  run.plan.method_order = {"sum_b"};
  CHECK(run(suites) == "pass pass");
  CHECK(run({suite("sum_a", {{1, 0}}), suite("sum_b", {{kRefusedInput, 0}})}) == "error error");
  run.plan.filter.methods = {"sum_a"};
  CHECK(run(suites) == "pass");
  run.plan.method_order = {"typo"};
  CHECK(run(suites).empty());
  CHECK_CONTAINS(run.verdict.message, "'typo'");
}

TEST_CASE("a resumed run reports what is left, and does not retry what killed the last") {
  const Verdict crash{Status::kCrash, "died"};
  Run run;
  run.resume = {1, {{{0, 1}, crash}}};
  CHECK(run({suite("a", {{1, 1}, {2, 2}, {3, 3}})}) == "crash pass");
  CHECK(run.engine.executions == 1);
  run.resume = {0, {{{0, 1, StatePolicy::kCarry}, crash}}};
  CHECK(run({kCarried, suite("sum_b", {{1, 1}})}) == "pass crash error pass");
  run.resume = {0, {{{0, 2, StatePolicy::kFresh}, crash}}};
  CHECK(run({kFresh}) == "pass pass crash");
  run.resume = {0, {{{0, Step::kLoading}, crash}}};
  CHECK(run({kFresh, suite("b", {{1, 1}})}) == "crash crash crash pass");
  CHECK(run.verdict == crash);
}

TEST_CASE("loading and each case have their own time limits") {
  Run run;
  run.plan.rules = {{{}, {.timeout = 2}}, {{.cases = {1}}, {.timeout = 5}}};
  run({suite("a", {{1, 1}, {2, 2}})});
  CHECK(run.limits == std::vector<double>{2, 2, 5});
}

}  // namespace
}  // namespace bpte::testing
