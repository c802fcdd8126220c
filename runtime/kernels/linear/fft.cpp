#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numbers>
#include <vector>

#include "runtime/core/copy.h"
#include "runtime/kernels/reduce/axes.h"

namespace bpte {
namespace {

// Plain products: std::complex's own pays for repairing infinities, which a transform spreads as NaN anyway.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// The forward transform of one length, in n log n steps: by radix 2 for a power of two, and otherwise as a
// convolution of such a length (Bluestein's method).
class Transform {
 public:
  explicit Transform(int64_t length) : length_(length) {
    const bool direct = std::has_single_bit(static_cast<uint64_t>(length));
    padded_ = direct ? length : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
    for (int64_t i = 0; i < padded_ / 2; ++i) twiddles_.push_back(turn(2 * i, padded_));
    if (direct) return;
    filter_.resize(padded_);
    for (int64_t i = 0; i < length; ++i) {
      chirp_.push_back(turn(i * i % (2 * length), length));
      filter_[i] = filter_[(padded_ - i) % padded_] = std::conj(chirp_[i]) / static_cast<double>(padded_);
    }
    radix2(filter_.data());
  }

  void apply(Complex* row) const {
    if (chirp_.empty()) return radix2(row);
    const ScratchArray<Complex> work(padded_);
    std::fill(std::transform(row, row + length_, chirp_.begin(), work.begin(), times), work.end(), Complex());
    radix2(work.data());
    for (int64_t i = 0; i < padded_; ++i) work[i] = std::conj(times(work[i], filter_[i]));
    radix2(work.data());
    for (int64_t i = 0; i < length_; ++i) row[i] = times(std::conj(work[i]), chirp_[i]);
  }

 private:
  // exp(-i pi part / whole).
  static Complex turn(int64_t part, int64_t whole) {
    return std::polar(1.0, -std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole));
  }

  void radix2(Complex* data) const {
    for (int64_t i = 1, reversed = 0; i < padded_; ++i) {
      int64_t bit = padded_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed |= bit;
      if (i < reversed) std::swap(data[i], data[reversed]);
    }
    for (int64_t half = 1; half < padded_; half *= 2) {
      const int64_t step = padded_ / (2 * half);
      for (Complex* block = data; block < data + padded_; block += 2 * half) {
        for (int64_t i = 0; i < half; ++i) {
          const Complex odd = times(block[half + i], twiddles_[i * step]);
          block[half + i] = block[i] - odd;
          block[i] += odd;
        }
      }
    }
  }

  int64_t length_;
  int64_t padded_;
  std::vector<Complex> twiddles_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

// Transforms `data` in place along one dimension. With `mirrors`, each row's upper half is first made the conjugate
// of its lower half. Argument 2 is the normalisation: 0 none, 1 by the root of the length, 2 by the length.
void transform_along(const Call& call, const Tensor& data, int64_t dim, bool inverse, bool mirrors) {
  using Transforms = std::map<int64_t, Transform>;
  constexpr size_t kMostKept = 32;
  const Axes axes(data, {dim});
  if (data.numel() == 0) return;
  auto& transforms = call.cached<Transforms>([] { return std::make_unique<Transforms>(); });
  if (transforms.size() > kMostKept) transforms.clear();
  const Transform& transform = transforms.try_emplace(axes.length, axes.length).first->second;
  const double scale = std::pow(static_cast<double>(axes.length), -0.5 * static_cast<double>(call.integer(2)));
  const Staged rows(data, DType::kC128, axes.order(), Staged::Use::kUpdate);
  parallel_each(axes.rows, 32 * axes.length, [&](int64_t r) {
    Complex* row = rows.tensor().as<Complex>() + r * axes.length;
    for (int64_t i = axes.length / 2 + 1; mirrors && i < axes.length; ++i) row[i] = std::conj(row[axes.length - i]);
    transform.apply(row);
    if (inverse) std::reverse(row + 1, row + axes.length);
    for (int64_t i = 0; i < axes.length; ++i) row[i] *= scale;
  });
}

// The last of the dims, which is the one that is halved.
int last_dim(const Call& call) {
  require(call.list_size(1) > 0 && call.tensor(0).rank() > 0, "there is no dimension to transform");
  require(call.integer(2) >= 0 && call.integer(2) <= 2, "argument 'normalization' is {}", call.integer(2));
  int dim = 0;
  for (const int64_t given : call.integers(1)) dim = wrap_dim(given, call.tensor(0).rank());
  return dim;
}

void real_to_complex_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  const int dim = last_dim(call);
  require(sizes[dim] > 0, "dim {} is empty", dim);
  if (call.flag(3)) sizes[dim] = sizes[dim] / 2 + 1;
  call.resize(sizes);
}

void complex_to_real_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  sizes[last_dim(call)] = call.integer(3);
  call.resize(sizes);
}

enum class Kind : uint8_t { kRealToComplex, kComplexToComplex, kComplexToReal };

template <Kind kKind>
void fft(const Call& call) {
  constexpr bool kToReal = kKind == Kind::kComplexToReal;
  const Tensor& self = call.tensor(0);
  const Tensor& out = call.output();
  const int last = last_dim(call);
  const Dims& sizes = kToReal ? out.sizes : self.sizes;
  const Scratch memory(checked_byte_count(DType::kC128, sizes));
  const Tensor work = Tensor::contiguous(DType::kC128, sizes, memory.data());
  const Tensor half =
      work.narrowed(last, 0, kToReal ? std::min(self.sizes[last], sizes[last] / 2 + 1) : out.sizes[last]);
  if (kToReal) fill(work, Scalar());
  copy(kToReal ? half : work, kToReal ? self.narrowed(last, 0, half.sizes[last]) : self);

  const bool inverse = kToReal || (kKind == Kind::kComplexToComplex && !call.flag(3));
  const Dims dims = call.integers(1);
  if (!kToReal) transform_along(call, work, last, inverse, false);
  for (int i = 0; i + 1 < dims.size(); ++i) transform_along(call, half, dims[i], inverse, false);
  if (kToReal) transform_along(call, work, last, inverse, true);
  copy(out, kToReal ? work : half);
}

}  // namespace

void add_fft_operators(OperatorTable& table) {
  table.insert(
      table.end(),
      {
          {"aten::_fft_r2c.out", "Tensor self, int[] dim, int normalization, bool onesided -> Tensor",
           real_to_complex_shape, fft<Kind::kRealToComplex>},
          {"aten::_fft_c2r.out", "Tensor self, int[] dim, int normalization, int last_dim_size -> Tensor",
           complex_to_real_shape, fft<Kind::kComplexToReal>},
          not_in_stock({"aten::_fft_c2c.out", "Tensor self, int[] dim, int normalization, bool forward -> Tensor",
                        shape_like_input, fft<Kind::kComplexToComplex>}),
      });
}

}  // namespace bpte
