#include "bundled/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>

#include "bundled/error_picture.h"
#include "bundled/surely_close.h"
#include "runtime/core/convert.h"
#include "runtime/core/copy.h"
#include "runtime/core/memory.h"

namespace bpte {
namespace {

using Complex = std::complex<double>;

constexpr int64_t kBlock = 1024;  // Elements; a pair of widened blocks stays in the first-level cache.
constexpr size_t kSamples = 5;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tolerance default_tolerance(DType dtype) {
  switch (real_part_of(dtype)) {
    case DType::kF64:
      return {1e-5, 1e-8};
    case DType::kF16:
      return {1e-2, 1e-3};
    case DType::kBF16:
      return {4e-2, 1e-2};
    case DType::kF8E4M3:
      return {0.125, 2e-3};
    case DType::kF8E5M2:
      return {0.25, 2e-3};
    default:
      return {1e-3, 1e-5};
  }
}

// A run of elements of two contiguous tensors.
struct Block {
  DType dtype;
  const std::byte* actual;
  const std::byte* expected;
  int64_t count;

  Block(const Tensor& all_actual, const Tensor& all_expected, int64_t start)
      : dtype(all_actual.dtype),
        actual(all_actual.data + start * size_of(dtype)),
        expected(all_expected.data + start * size_of(dtype)),
        count(std::min(kBlock, all_actual.numel() - start)) {}

  int64_t parts() const { return is_complex(dtype) ? 2 * count : count; }
};

// Whether a cheap test shows the whole block to be within tolerance.
bool screen(const Block& block, const Tolerance& tolerance) {
  // Complex parts that are each within half the bound put the modulus within it.
  const double share = is_complex(block.dtype) ? 0.5 : 1;
  return surely_close(real_part_of(block.dtype), block.actual, block.expected, block.parts(), tolerance.rtol * share,
                      tolerance.atol * share) ||
         std::memcmp(block.actual, block.expected, block.count * size_of(block.dtype)) == 0;
}

bool is_finite(Complex value) { return std::isfinite(value.real()) && std::isfinite(value.imag()); }
bool is_nan(Complex value) { return std::isnan(value.real()) || std::isnan(value.imag()); }

// One pair of elements, judged exactly. `excess` is the least atol that admits it.
struct Gap {
  bool close;
  double distance;
  double excess;
};

template <class Real>
Gap gap_between(Real actual, Real expected, const Tolerance& tolerance) {
  if (!is_finite(actual) || !is_finite(expected)) {
    const bool same = actual == expected || (is_nan(actual) && is_nan(expected));
    return same ? Gap{true, 0, 0} : Gap{false, kInfinity, kInfinity};
  }
  const double distance = std::abs(actual - expected);
  const double relative = tolerance.rtol * std::abs(expected);
  return {distance == 0 || distance <= tolerance.atol + relative, distance, distance - relative};
}

Gap gap_between(int64_t actual, int64_t expected, const Tolerance& tolerance) {
  const uint64_t steps =
      static_cast<uint64_t>(std::max(actual, expected)) - static_cast<uint64_t>(std::min(actual, expected));
  return {steps <= tolerance.int_steps, static_cast<double>(steps), static_cast<double>(steps)};
}

std::string to_text(int64_t value, DType dtype) {
  return dtype == DType::kBool ? fmt::to_string(value != 0) : fmt::to_string(value);
}

std::string to_text(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  return dtype == DType::kF64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
}

std::string to_text(Complex value, DType dtype) {
  const std::string imaginary = to_text(value.imag(), real_part_of(dtype));
  return to_text(value.real(), real_part_of(dtype)) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
}

// Calls visit(position, actual, expected) with the block's elements as `Wide`, which holds each of them exactly.
template <class Wide, class Visit>
void visit_widened(const Block& block, int64_t start, const Visit& visit) {
  std::array<Wide, kBlock> actual;
  std::array<Wide, kBlock> expected;
  if (block.dtype == DType::kBool) {  // A file's byte may be other than 0 or 1.
    const auto truth = [](std::byte byte) { return static_cast<Wide>(byte != std::byte{0}); };
    std::transform(block.actual, block.actual + block.count, actual.begin(), truth);
    std::transform(block.expected, block.expected + block.count, expected.begin(), truth);
  } else {
    const Converter widen = converter(std::is_integral_v<Wide> ? DType::kI64 : DType::kF64, real_part_of(block.dtype));
    widen(actual.data(), 1, block.actual, 1, block.parts());
    widen(expected.data(), 1, block.expected, 1, block.parts());
  }
  for (int64_t i = 0; i < block.count; ++i) visit(start + i, actual[i], expected[i]);
}

class StatisticsSum {
 public:
  void add(Complex actual, Complex expected, double distance) {
    if (!is_finite(actual) || !is_finite(expected)) return;
    ++count_;
    noise_ += distance * distance;
    signal_ += std::norm(expected);
    actual_energy_ += std::norm(actual);
    dot_ += actual.real() * expected.real() + actual.imag() * expected.imag();
    max_absolute_ = std::max(max_absolute_, distance);
    const double size = expected.imag() == 0 ? std::abs(expected.real()) : std::abs(expected);
    if (size != 0) max_relative_ = std::max(max_relative_, distance / size);
  }

  ErrorStatistics finish() const {
    const double rms = count_ > 0 ? std::sqrt(noise_ / count_) : 0;
    return {.max_absolute = max_absolute_,
            .max_relative = max_relative_,
            .rms = rms,
            .normalized_rms = rms > 0 ? rms / std::sqrt(signal_) : 0,
            .snr_db = 10 * std::log10(signal_ / noise_),
            .cosine = dot_ / (std::sqrt(signal_) * std::sqrt(actual_energy_))};
  }

 private:
  double count_ = 0, noise_ = 0, signal_ = 0, actual_energy_ = 0, dot_ = 0, max_absolute_ = 0, max_relative_ = 0;
};

template <class Wide>
bool all_close(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  bool close = true;
  for (int64_t start = 0, count = actual.numel(); close && start < count; start += kBlock) {
    const Block block(actual, expected, start);
    if (screen(block, tolerance)) continue;
    visit_widened<Wide>(block, start, [&](int64_t, Wide a, Wide e) { close &= gap_between(a, e, tolerance).close; });
  }
  return close;
}

template <class Wide>
std::optional<Difference> compare_as(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                                     bool with_picture) {
  if (all_close<Wide>(actual, expected, tolerance)) return std::nullopt;

  const auto sample = [&](int64_t position, Wide a, Wide e) {
    const Dims index = unravel(position, actual.sizes);
    return Sample{{index.begin(), index.end()}, to_text(a, actual.dtype), to_text(e, actual.dtype)};
  };
  Difference result{.elements = static_cast<uint64_t>(actual.numel())};
  StatisticsSum sum;
  std::optional<ErrorPainter> painter;
  if (with_picture) painter.emplace(actual.sizes);
  double worst_excess = -kInfinity;
  std::tuple<int64_t, Wide, Wide> worst{};
  for (int64_t start = 0; start < actual.numel(); start += kBlock) {
    visit_widened<Wide>(Block(actual, expected, start), start, [&](int64_t position, Wide a, Wide e) {
      const Gap gap = gap_between(a, e, tolerance);
      sum.add(static_cast<Complex>(a), static_cast<Complex>(e), gap.distance);
      if (painter) painter->add(position, gap.distance, gap.close);
      if (gap.close) return;
      if (++result.differing <= kSamples) result.first.push_back(sample(position, a, e));
      if (gap.excess <= worst_excess) return;
      worst_excess = gap.excess;
      worst = {position, a, e};
    });
  }
  result.worst = std::apply(sample, worst);
  result.statistics = sum.finish();
  if (painter) result.picture = painter->finish();
  if (std::isfinite(worst_excess) && actual.dtype != DType::kBool) result.passing_atol = worst_excess;
  return result;
}

Tensor row_major(const Tensor& tensor, Buffer& storage) {
  if (tensor.is_contiguous()) return tensor;
  storage = Buffer(tensor.byte_count());
  const Tensor result = Tensor::contiguous(tensor.dtype, tensor.sizes, storage.data());
  copy(result, tensor);
  return result;
}

}  // namespace

Tolerance tolerance_for(DType dtype, const Settings& settings) {
  if (is_integral(dtype)) return {.int_steps = dtype == DType::kBool ? 0 : settings.int_steps.value_or(0)};
  const Tolerance defaults = default_tolerance(dtype);
  return {settings.rtol.value_or(defaults.rtol), settings.atol.value_or(defaults.atol)};
}

std::optional<Difference> compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                                  bool with_picture) {
  Buffer actual_storage;
  Buffer expected_storage;
  const Tensor a = row_major(actual, actual_storage);
  const Tensor e = row_major(expected, expected_storage);
  if (is_integral(a.dtype)) return compare_as<int64_t>(a, e, tolerance, with_picture);
  return is_complex(a.dtype) ? compare_as<Complex>(a, e, tolerance, with_picture)
                             : compare_as<double>(a, e, tolerance, with_picture);
}

}  // namespace bpte
