#include <algorithm>
#include <cmath>

#include "runtime/core/threads.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/spatial/cubic.h"
#include "runtime/kernels/staging.h"

namespace bpte {
namespace {

enum Interpolation { kLinear, kNearest, kCubic };
enum Padding { kZeros, kBorder, kReflection };

// The input positions along one axis that a coordinate draws on. Those outside the input are left out.
struct Samples {
  std::array<int64_t, 4> positions;
  std::array<double, 4> weights;
  int count = 0;
};

// PyTorch finds positions in the tensors' own dtype. In a narrow one that moves them by much of a pixel, so each
// step here is rounded as it is there.
template <class T>
class Sampler {
 public:
  Sampler(const Call& call, int64_t size)
      : interpolation_(call.integer(2)),
        padding_(call.integer(3)),
        align_corners_(call.flag(4)),
        size_(static_cast<T>(size)),
        dtype_(call.tensor(0).dtype),
        is_volume_(call.tensor(0).rank() == 5) {}

  Samples operator()(T coordinate) const {
    const T stretched = rounded(rounded(coordinate + 1) * (align_corners_ ? size_ - 1 : size_));
    const T x = align_corners_ ? stretched / 2 : rounded(stretched - 1) / 2;
    Samples samples;
    const auto add = [&](T position, double weight) {
      if (!(position >= 0 && position < size_)) return;
      samples.positions[samples.count] = static_cast<int64_t>(position);
      samples.weights[samples.count++] = weight;
    };
    if (interpolation_ == kCubic) {
      for (const T step : {-1, 0, 1, 2})
        add(padded(std::floor(x) + step), cubic_weight(step - rounded(x - std::floor(x)), -0.75,
                                                       [&](double v) { return rounded(static_cast<T>(v)); }));
    } else if (const T inside = padded(x); interpolation_ == kNearest) {
      add(std::nearbyint(inside), 1);
    } else {
      add(std::floor(inside), std::floor(inside) + 1 - inside);
      add(std::floor(inside) + 1, inside - std::floor(inside));
    }
    return samples;
  }

 private:
  T rounded(T x) const {
    return dtype_ == DType::kF16 ? cast<T>(cast<F16>(x)) : dtype_ == DType::kBF16 ? cast<T>(cast<BF16>(x)) : x;
  }

  T padded(T x) const {
    if (padding_ == kZeros) return x;
    if (padding_ == kReflection) {
      const T low = align_corners_ ? 0 : T(-0.5);
      const T span = align_corners_ ? size_ - 1 : size_;
      const T distance = rounded(std::abs(x - low));
      const T turns = std::trunc(rounded(distance / (2 * span)));
      const T folded = span <= 0    ? 0
                       : is_volume_ ? std::fmod(distance, 2 * span)
                                    : rounded(distance - rounded(turns * 2 * span));
      x = rounded(low + std::min(folded, rounded(2 * span - folded)));
    }
    return x > 0 ? std::min(x, size_ - 1) : 0;
  }

  int64_t interpolation_;
  int64_t padding_;
  bool align_corners_;
  T size_;
  DType dtype_;
  bool is_volume_;
};

template <int kDims>
void grid_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& grid = call.tensor(1);
  require_floating(input);
  require(input.rank() == kDims + 2 && grid.rank() == kDims + 2 && grid.sizes[0] == input.sizes[0] &&
              grid.sizes.back() == kDims,
          "a grid of shape {} does not fit an input of shape {}", grid.sizes, input.sizes);
  for (const int mode : {2, 3})
    require(call.integer(mode) >= 0 && call.integer(mode) <= 2, "argument {} is {}, which is no mode", mode,
            call.integer(mode));
  Dims sizes = grid.sizes.slice(0, kDims + 1);
  sizes.insert(1, input.sizes[1]);
  call.resize(sizes);
}

template <class T>
void grid_sample(const Call& call) {
  const Dims& sizes = call.tensor(0).sizes;
  const int dims = sizes.size() - 2;
  const int64_t channels = sizes[1];
  const Input<T> input(call.tensor(0), channels_last_order(sizes.size()));
  const Input<T> grid(call.tensor(1));
  const Output<T> out(call.output(), channels_last_order(sizes.size()));
  const int64_t points = call.output().numel() / channels;
  const int64_t height = sizes[dims], width = sizes[dims + 1], depth = dims == 3 ? sizes[2] : 1;
  const Sampler<T> along_x(call, width), along_y(call, height), along_z(call, depth);
  parallel_each(points, 32 + 4 * channels, [&](int64_t point) {
    // The grid lists x first.
    const T* at = grid.data() + point * dims;
    const Samples x = along_x(at[0]), y = along_y(at[1]), z = dims == 3 ? along_z(at[2]) : Samples{{0}, {1}, 1};
    const int64_t image = point / (points / sizes[0]);
    T* pixel = out.data() + point * channels;
    std::fill_n(pixel, channels, T(0));
    for (int i = 0; i < z.count * y.count; ++i) {
      const int64_t row = (image * depth + z.positions[i / y.count]) * height + y.positions[i % y.count];
      for (int k = 0; k < x.count; ++k) {
        const auto weight = static_cast<T>(z.weights[i / y.count] * y.weights[i % y.count] * x.weights[k]);
        const T* source = input.data() + (row * width + x.positions[k]) * channels;
        for (int64_t c = 0; c < channels; ++c) pixel[c] += weight * source[c];
      }
    }
  });
}

void grid_sample_any(const Call& call) { input_fits_f32(call) ? grid_sample<float>(call) : grid_sample<double>(call); }

}  // namespace

void add_grid_sample_operators(OperatorTable& table) {
  constexpr std::string_view kSignature =
      "Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners -> Tensor";
  table.push_back({"aten::grid_sampler_2d.out", kSignature, grid_shape<2>, grid_sample_any, nullptr, kChannelsLast});
  table.push_back(
      not_in_stock({"aten::grid_sampler_3d.out", kSignature, grid_shape<3>, grid_sample_any, nullptr, kChannelsLast}));
}

}  // namespace bpte
