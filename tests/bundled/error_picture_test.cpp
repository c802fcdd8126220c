#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "bundled/compare.h"

namespace bpte {
namespace {

TEST_CASE("a picture bins every element, and one wrong element still shows in a large output") {
  const Dims sizes{2, 100, 70, 1};
  const std::vector<float> expected(sizes.product(), 1);
  std::vector<float> actual = expected;
  actual.front() = NAN;
  actual[75] += 2e-4F;
  actual.back() = 31;
  const auto tensor = [&](const std::vector<float>& data) {
    return Tensor::contiguous(DType::kF32, sizes, data.data());
  };
  CHECK(!compare(tensor(actual), tensor(expected), {.atol = 1e-3})->picture);

  const ErrorPicture picture = *compare(tensor(actual), tensor(expected), {.atol = 1e-3}, true)->picture;
  const auto bin = [](int decade) { return 1 + decade - ErrorPicture::kLeastDecade; };
  CHECK(picture.close[0] == 13997);
  CHECK(picture.close[bin(-4)] == 1);
  CHECK(picture.differing[bin(1)] == 1);
  CHECK(picture.differing.back() == 1);
  CHECK(picture.width == 70);
  REQUIRE(picture.cells.size() == 32 * 32);
  CHECK(picture.cells.front() > 0);
  CHECK(picture.cells.back() > 0);
  CHECK(std::ranges::count(picture.cells, 0) == 32 * 32 - 2);
}

}  // namespace
}  // namespace bpte
