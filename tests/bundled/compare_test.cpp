#include "bundled/compare.h"

#include <hwy/targets.h>
#include <rapidcheck.h>

#include <cmath>
#include <complex>
#include <limits>
#include <random>

#include "runtime/core/small_floats.h"
#include "tests/support/checks.h"

namespace bpte::testing {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInf = std::numeric_limits<float>::infinity();

template <class T>
std::optional<Difference> compare_lists(DType dtype, const std::vector<T>& actual, const std::vector<T>& expected,
                                        const Tolerance& tolerance) {
  const Dims sizes{static_cast<int64_t>(actual.size())};
  return compare(Tensor::contiguous(dtype, sizes, actual.data()), Tensor::contiguous(dtype, sizes, expected.data()),
                 tolerance);
}

bool close(float actual, float expected, const Tolerance& tolerance = {1e30, 1e300}) {
  return !compare_lists(DType::kF32, std::vector(37, actual), std::vector(37, expected), tolerance);
}

TEST_CASE("NaN matches only NaN and an infinity only itself, under any tolerance") {
  CHECK(close(kNan, -kNan, {}));
  CHECK(close(kInf, kInf, {}));
  CHECK(close(0.0F, -0.0F, {}));
  CHECK_FALSE(close(kNan, -kInf));
  CHECK_FALSE(close(kNan, 1));
  CHECK_FALSE(close(1, kNan));
  CHECK_FALSE(close(kInf, -kInf));
  CHECK_FALSE(close(3e38F, kInf));
  CHECK_FALSE(close(kInf, 3e38F));
}

TEST_CASE("rtol scales the expected value, and the bound itself passes") {
  CHECK_FALSE(close(1.105F, 1, {0.1, 0}));
  CHECK(close(0.905F, 1, {0.1, 0}));
  CHECK(close(1.75F, 1, {0.5, 0.25}));
  CHECK_FALSE(close(std::nextafter(1.75F, 2.0F), 1, {0.5, 0.25}));
}

TEST_CASE("integers are exact whatever the float tolerances, unless steps are allowed") {
  const Settings loose{.rtol = 1, .atol = 100};
  const int64_t big = int64_t{1} << 60;
  const auto difference = compare_lists<int64_t>(DType::kI64, {big + 1}, {big}, tolerance_for(DType::kI64, loose));
  REQUIRE(difference);
  CHECK(difference->worst.actual == "1152921504606846977");
  CHECK(compare_lists<int64_t>(DType::kI64, {INT64_MAX}, {INT64_MIN}, {.int_steps = 1}));
  CHECK_FALSE(compare_lists<int8_t>(DType::kI8, {5, -128}, {6, -127}, {.int_steps = 1}));
  CHECK(compare_lists<uint8_t>(DType::kU8, {255}, {0}, {.int_steps = 1}));
  CHECK(compare_lists<uint8_t>(DType::kBool, {1}, {0}, tolerance_for(DType::kBool, {.int_steps = 1})));
  CHECK_FALSE(compare_lists<uint8_t>(DType::kBool, {1}, {2}, {}));
}

TEST_CASE("complex numbers are judged by the modulus") {
  using Number = std::complex<float>;
  CHECK_FALSE(compare_lists<Number>(DType::kC64, {{3, 4}}, {{0, 0}}, {0, 5}));
  const auto difference = compare_lists<Number>(DType::kC64, {{3, -4}}, {{0, 0}}, {0, 4.9});
  REQUIRE(difference);
  CHECK(difference->worst.actual == "3-4j");
}

TEST_CASE("elements pair up by logical index") {
  const std::vector<float> rows{1, 2, 3, 4, 5, 6};
  const std::vector<float> columns{1, 4, 2, 5, 3, 6};
  const Tensor expected = Tensor::contiguous(DType::kF32, {2, 3}, rows.data());
  CHECK_FALSE(compare(Tensor::dense(DType::kF32, {2, 3}, {1, 0}, columns.data()), expected, {}));
  const auto difference = compare(Tensor::dense(DType::kF32, {2, 3}, {1, 0}, rows.data()), expected, {});
  REQUIRE(difference);
  CHECK(difference->differing == 4);
  CHECK(difference->first[0] == Sample{{0, 1}, "3", "2"});
}

TEST_CASE("a mismatch comes with its statistics") {
  const auto difference = compare_lists<float>(DType::kF32, {3, 5, 0, 2}, {3, 4, 0, 0}, {});
  REQUIRE(difference);
  CHECK(difference->worst == Sample{{3}, "2", "0"});
  CHECK(difference->passing_atol == 2);
  const ErrorStatistics& errors = difference->statistics;
  CHECK(errors.max_absolute == 2);
  CHECK(errors.max_relative == 0.25);
  CHECK(errors.rms == doctest::Approx(std::sqrt(5.0 / 4)));
  CHECK(errors.normalized_rms == doctest::Approx(std::sqrt(5.0 / 4) / 5));
  CHECK(errors.snr_db == doctest::Approx(10 * std::log10(5.0)));
  CHECK(errors.cosine == doctest::Approx(29 / (5 * std::sqrt(38.0))));
}

// Plants one value on or around the bound, or a special one, among values that are well inside it.
template <class T, class Wide>
void check_against_formula(DType dtype) {
  CHECK(rc::check([&] {
    std::mt19937 random(*rc::gen::resize(100, rc::gen::arbitrary<uint32_t>()));
    const Tolerance tolerance{random() % 3 * 0.0371, random() % 3 * 0.00113};
    std::vector<T> actual(1 + random() % 2500);
    std::vector<T> expected(actual.size());
    const auto plant = [&](size_t i, double share) {
      const double value = static_cast<Wide>(expected[i]);
      actual[i] = T(static_cast<Wide>(value + share * (tolerance.atol + tolerance.rtol * std::abs(value))));
    };
    for (size_t i = 0; i < actual.size(); ++i) {
      expected[i] = T(std::normal_distribution<Wide>()(random));
      plant(i, 0.3);
    }
    const size_t spot = random() % 2 == 0 ? actual.size() - 1 : random() % actual.size();
    plant(spot, 1 + (static_cast<int>(random() % 9) - 4) * 2e-7);
    const std::array<float, 3> specials{kNan, kInf, -kInf};
    if (random() % 5 == 0) actual[spot] = T(specials[random() % 3]);
    if (random() % 5 == 0) expected[spot] = T(specials[random() % 3]);

    uint64_t differing = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      const double a = static_cast<Wide>(actual[i]);
      const double e = static_cast<Wide>(expected[i]);
      const bool near = std::isfinite(e) && std::abs(a - e) <= tolerance.atol + tolerance.rtol * std::abs(e);
      differing += !(near || a == e || (std::isnan(a) && std::isnan(e)));
    }
    RC_ASSERT(compare_lists(dtype, actual, expected, tolerance).value_or(Difference{}).differing == differing);
  }));
}

TEST_CASE("the SIMD screen never changes a verdict, on any target") {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    check_against_formula<float, float>(DType::kF32);
    check_against_formula<double, double>(DType::kF64);
    check_against_formula<F16, float>(DType::kF16);
    check_against_formula<BF16, float>(DType::kBF16);
    CHECK(compare_lists(DType::kF16, std::vector(37, F16(kInf)), std::vector(37, F16(65504)), {0.01, 0}));
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace bpte::testing
