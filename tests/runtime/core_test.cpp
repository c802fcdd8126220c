#include <atomic>
#include <bit>
#include <cmath>

#include "runtime/core/copy.h"
#include "runtime/core/small_floats.h"
#include "runtime/core/threads.h"
#include "tests/runtime/support.h"

namespace bpte::testing {
namespace {

using enum DType;

template <class Small>
void check_rounding(uint32_t largest_finite) {
  const auto from_bits = [](uint32_t bits) {
    return static_cast<float>(std::bit_cast<Small>(static_cast<decltype(Small::bits)>(bits)));
  };
  int wrong = 0;
  for (uint32_t bits = 0; bits < largest_finite; ++bits) {
    const float low = from_bits(bits), high = from_bits(bits + 1);
    const float middle = low + (high - low) / 2;
    wrong += !(low < high) || Small(low).bits != bits || Small(middle).bits != bits + bits % 2 ||
             Small(std::nextafter(middle, low)).bits != bits || Small(std::nextafter(middle, high)).bits != bits + 1 ||
             static_cast<float>(Small(-high)) != -high;
  }
  CHECK(wrong == 0);
  CHECK(static_cast<float>(Small(1.0F)) == 1);
  CHECK(std::isnan(static_cast<float>(Small(NAN))));
}

TEST_CASE("narrow floats round to the nearest value, ties to even") {
  check_rounding<F16>(0x7BFF);
  check_rounding<BF16>(0x7F7F);
  check_rounding<F8E5M2>(0x7B);
  check_rounding<F8E4M3>(0x7E);
  CHECK(static_cast<float>(F16(65519.0F)) == 65504);
  CHECK(static_cast<float>(F16(65520.0F)) == INFINITY);
  CHECK(static_cast<float>(BF16(-INFINITY)) == -INFINITY);
  CHECK(std::isnan(static_cast<float>(F8E4M3(480.0F))));
}

TEST_CASE("dtypes promote as in PyTorch") {
  CHECK(promote(kU8, kI8) == kI16);
  CHECK(promote(kBool, kU8) == kU8);
  CHECK(promote(kI64, kF16) == kF16);
  CHECK(promote(kF16, kBF16) == kF32);
  CHECK(promote(kC64, kF64) == kC128);
  CHECK(promote(kU8, kI32) == kI32);
}

TEST_CASE("a reshaped view has the same elements in the same order") {
  int strided_views = 0;
  for (int seed = 0; seed < 500; ++seed) {
    Builder b(seed);
    Tensor tensor = b.graph.values[b.tensor(kF32, b.random.sizes(4, 6))].tensor;
    tensor = tensor.narrowed(1, 0, (tensor.sizes[1] + 1) / 2, b.random.between(1, 2));
    Dims sizes;
    for (int64_t left = tensor.numel(); left > 1;) {
      const int64_t size = b.random.between(sizes.size() < 4 ? 1 : 2, left);
      if (left % size != 0) continue;
      sizes.push_back(size);
      left /= size;
    }
    const std::optional<Tensor> view = tensor.reshaped(sizes);
    CHECK((view || !tensor.is_contiguous()));
    if (view) CHECK(contents_of(*view) == contents_of(tensor));
    strided_views += view && !view->is_contiguous();
  }
  CHECK(strided_views > 20);
}

TEST_CASE("copy equals the plain copy for any layouts and dtypes") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Builder b(seed);
    const auto any_dtype = [&] {
      return b.random.pick({kF32, kF32, kF32, kF32, kF16, kBF16, kF64, kI64, kI32, kU8, kI8, kBool, kC64});
    };
    Dims sizes = b.random.sizes(static_cast<int>(b.random.between(0, 4)), 150);
    if (sizes.size() == 2) sizes = {b.random.between(1, 150), b.random.between(1, 150)};
    Tensor from = b.graph.values[b.tensor(any_dtype(), sizes, true)].tensor;
    if (!sizes.empty() && b.random.one_in(4))
      from = from.narrowed(0, sizes[0] - 1, b.random.pick<int64_t>({1, sizes[0]}), -1);
    const Tensor to = b.graph.values[b.tensor(any_dtype(), sizes)].tensor;
    plain_copy(to, from);
    const std::vector<double> expected = contents_of(to);
    for_each_simd_target([&] {
      fill(to, Scalar(true));
      copy(to, from);
      CHECK(difference(contents_of(to), expected, 0) == "");
    });
  }
}

TEST_CASE("sizes that overflow are refused") {
  CHECK_THROWS_AS(checked_byte_count(kF32, {1LL << 31, 1LL << 31}), Error);
  CHECK_THROWS_AS(checked_byte_count(kF32, {0, 1LL << 40, 1LL << 40}), Error);
  CHECK_THROWS_AS(checked_byte_count(kF32, {-1}), Error);
  CHECK(checked_byte_count(kI16, {3, 0}) == 0);
}

TEST_CASE("a parallel loop visits each item once and passes on an error") {
  set_thread_count(3);
  std::vector<std::atomic<int>> visits(1001);
  parallel_each(std::ssize(visits), 1000, [&](int64_t i) { ++visits[i]; });
  CHECK(std::all_of(visits.begin(), visits.end(), [](int count) { return count == 1; }));
  CHECK(message_of(Fault::kRefused,
                   [] { parallel_each(100, 100000, [](int64_t i) { require(i != 99, "item {}", i); }); }) == "item 99");
  set_thread_count(1);
}

}  // namespace
}  // namespace bpte::testing
