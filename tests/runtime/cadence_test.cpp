#include <cmath>

#include "tests/runtime/support.h"

namespace bpte::testing {
namespace {

using enum DType;
using Numbers = std::vector<double>;

ValueId full_range(Builder& b, DType dtype, const Dims& sizes) {
  const int64_t half = dtype == kI16 ? 32768 : 128;
  const int64_t low = dtype == kU8 ? 0 : -half;
  return b.generated(dtype, sizes, [&] { return static_cast<double>(b.random.between(low, low + 2 * half - 1)); });
}

// An exporter writes these in [2^30, 2^31).
ValueId multipliers(Builder& b, int64_t count) {
  return b.generated(kI32, {count}, [&] { return static_cast<double>(b.random.between(1 << 30, INT32_MAX)); });
}

TEST_CASE("tuned: Cadence products are exact, also where f32 sums would round") {
  check_tuned_against_reference(60, [](Builder& b) {
    const DType dtype = b.random.pick({kI8, kU8, kI16}), weights = dtype == kI16 ? kI8 : dtype;
    const int64_t m = b.random.between(1, 9), k = b.random.pick({3, 40, 700}), n = b.random.between(1, 20);
    const ValueId shift = b.integer(-7 - std::lround(std::log2(k) / 2));
    if (b.random.one_in(2)) {
      return b.add("cadence::quantized_linear.out",
                   {full_range(b, dtype, {2, m, k}), full_range(b, weights, {n, k}), b.tensor(kI32, {n}),
                    b.integer(100), b.integer(120), multipliers(b, n), shift, b.integer(3), b.none()},
                   {b.result(dtype, 3)});
    }
    const bool transposed = b.random.one_in(2);
    b.add("cadence::quantized_matmul.out",
          {full_range(b, dtype, {2, m, k}), b.integer(100),
           full_range(b, weights, transposed ? Dims{2, n, k} : Dims{2, k, n}), b.integer(120), b.none(),
           b.integer(1 << 30), shift, b.integer(3), b.flag(transposed)},
          {b.result(dtype, 3)});
  });
}

TEST_CASE("tuned: Cadence convolutions round as the plain loop does") {
  check_tuned_against_reference(60, [](Builder& b) {
    const DType dtype = b.random.pick({kI8, kI16});
    const int64_t groups = b.random.between(1, 3), in = b.random.pick({1, 4, 40}),
                  out = groups * b.random.between(1, 8);
    const bool last = b.random.one_in(2);
    const auto pair = [&](int64_t least) {
      return b.integers({b.random.between(least, 2), b.random.between(least, 2)});
    };
    b.add(last ? "cadence::quantized_conv2d_nhwc.out" : "cadence::quantized_conv2d_nchw.out",
          {full_range(b, dtype, last ? Dims{2, 6, 7, groups * in} : Dims{2, groups * in, 6, 7}),
           full_range(b, kI8, last ? Dims{out, 3, 2, in} : Dims{out, in, 3, 2}), b.tensor(kI32, {out}), pair(1),
           pair(0), pair(1), b.integer(groups), b.integer(-20), b.none(),
           b.generated(kF32, {out}, [&] { return 0.01 + b.random.real() / 1000; }), b.real(10), b.integer(1),
           b.integer(0), b.integer(0)},
          {b.result(dtype, 4)});
  });
}

TEST_CASE("a Cadence product rounds ties to even, and then adds the zero point") {
  Builder b;
  b.add("cadence::quantized_linear.per_tensor_out",
        {b.values(kI8, {4, 1}, {1, 3, 5, 127}), b.values(kI8, {2, 1}, {1, 100}), b.values(kI32, {2}, {0, 0}),
         b.integer(0), b.integer(0), b.integer(1 << 30), b.integer(0), b.integer(1), b.none()},
        {b.result(kI8, 2)});
  CHECK(b.run(true) == Numbers{1, 51, 3, 127, 3, 127, 65, 127});
}

TEST_CASE("packed Cadence weights unpack by halves and quarters of a row") {
  for (const int64_t bits : {4, 6}) {
    Builder b;
    const Numbers bytes = bits == 4 ? Numbers{0x70, 0xF9} : Numbers{0x70, 0xF9, 0b11'10'01'00};
    int64_t i = 0;
    b.add("cadence::quantized_fully_connected_packed.out",
          {b.generated(kI8, {4, 4}, [&] { return i++ % 5 == 0 ? 1.0 : 0.0; }), b.values(kU8, {1, bits / 2}, bytes),
           b.values(kI32, {1}, {0}), b.integer(4), b.integer(bits), b.integer(0), b.none(), b.integer(1 << 30),
           b.integer(1), b.integer(0), b.none()},
          {b.result(kI8, 2)});
    CHECK(b.run(true) == (bits == 4 ? Numbers{-8, 1, -1, 7} : Numbers{-32, -7, 7, 31}));
  }
}

TEST_CASE("Cadence's quantisation clamps to the dtype, not to quant_min and quant_max") {
  for (const DType dtype : {kI8, kI32}) {
    Builder b;
    b.add("cadence::quantize_per_tensor.out",
          {b.values(kF32, {3}, {-1e12, 2.5, 1e12}), b.real(1), b.integer(0), b.integer(-1), b.integer(1), b.integer(0)},
          {b.result(dtype, 1)});
    CHECK(b.run(true) == (dtype == kI8 ? Numbers{-128, 2, 127} : Numbers{INT32_MIN, 2, INT32_MAX}));
  }
}

TEST_CASE("a Cadence box becomes its first sample and the increments of each loop") {
  Builder b;
  b.add("cadence::roi_align_box_processor.out",
        {b.values(kF32, {1, 5}, {0, 2, 4, 10, 10}), b.integer(2), b.integer(4), b.integer(1), b.flag(true)},
        {b.result(kU8, 2)});
  const Numbers bytes = b.run(true);
  REQUIRE(bytes.size() == 80);
  Numbers fields(22);
  for (int at = 0; at < 22 * 29; ++at) {
    const int bit = (static_cast<int>(bytes[at / 8]) >> (at % 8)) & 1;
    fields[at / 29] += std::ldexp(at % 29 == 28 ? -bit : bit, at % 29 - 16);
  }
  CHECK(fields == Numbers{2.5, 5, 2, -6, 2, -6, -6, -6, -6, -6, -6, -6, 0, 3, -3, 3, -3, -3, -3, -3, -3, -3});
}

}  // namespace
}  // namespace bpte::testing
