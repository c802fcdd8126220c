#include "bundled/pacer.h"

#include <doctest/doctest.h>

#include <functional>

namespace bpte {
namespace {

struct Paced {
  // `milliseconds` gives the time of each round.
  Paced(const RunPlan& plan, const std::function<double(int)>& milliseconds) {
    Pacer pacer(plan);
    for (int round = 0; !pacer.is_done(); ++round) {
      warm_ups += pacer.is_warming_up() ? 1 : 0;
      seconds += milliseconds(round) / 1000;
      pacer.record(milliseconds(round), seconds);
    }
    samples = pacer.sorted_samples().size();
  }

  int warm_ups = 0;
  size_t samples = 0;
  double seconds = 0;
};

const RunPlan kUntilSteady{.repeat = 10'000, .warm_up = 5, .steady_seconds = 5};

TEST_CASE("without a time limit the counts are exact") {
  const Paced paced({.repeat = 7, .warm_up = 2}, [](int) { return 1e6; });
  CHECK(paced.warm_ups == 2);
  CHECK(paced.samples == 7);
}

TEST_CASE("steady timing ends early, and unsteady timing at the limit") {
  CHECK(Paced(kUntilSteady, [](int) { return 2.0; }).seconds == doctest::Approx(0.5).epsilon(0.01));
  CHECK(Paced(kUntilSteady, [](int round) { return 10.0 + round % 10; }).seconds == doctest::Approx(5).epsilon(0.01));
  CHECK(Paced(kUntilSteady, [](int) { return 0.001; }).samples == 10'000);
}

TEST_CASE("a slow model warms up once and is measured three times") {
  const Paced paced(kUntilSteady, [](int) { return 9000.0; });
  CHECK(paced.warm_ups == 1);
  CHECK(paced.samples == 3);
}

TEST_CASE("quantiles interpolate") {
  const std::array<double, 4> sorted{1, 2, 4, 8};
  CHECK(quantile(sorted, 0) == 1);
  CHECK(quantile(sorted, 0.5) == 3);
  CHECK(quantile(sorted, 1) == 8);
}

}  // namespace
}  // namespace bpte
