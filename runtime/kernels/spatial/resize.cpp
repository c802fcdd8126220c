#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/core/threads.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/spatial/cubic.h"
#include "runtime/kernels/staging.h"
#include "runtime/simd/rows.h"

// Image resizing. Every filter is separable: each output row, and then each output column, is a weighted sum.
namespace bpte {
namespace {

enum class Filter : uint8_t { kNearest, kLinear, kSmoothLinear, kSmoothCubic };

struct Axis {
  int64_t input;
  int64_t output;
  // Input steps for each output step.
  double ratio;
  bool align_corners;
};

// `dim` is 0 for the height and 1 for the width.
Axis axis_of(const Call& call, Filter filter, int dim) {
  const Tensor& self = call.tensor(0);
  require(self.rank() == 4 && self.sizes[2 + dim] > 0, "shape {} is not a batch of images", self.sizes);
  Axis axis{self.sizes[2 + dim], 0, 0, filter != Filter::kNearest && call.flag(2)};
  double scale = 0;
  if (filter >= Filter::kSmoothLinear) {
    scale = call.real_or(3 + dim, 0);
  } else if (const int factors = call.input_count() - 1; !call.has(1)) {
    require(call.list_size(factors) == 2, "there is neither an output size nor two scale factors");
    scale = call.item(factors, dim).scalar.real();
  }
  axis.output = call.has(1) ? call.integers(1, 2)[dim] : truncate_to_integer(static_cast<double>(axis.input) * scale);
  require(axis.output > 0, "the output size {} is not positive", axis.output);
  if (axis.align_corners) {
    axis.ratio = axis.output > 1 ? static_cast<double>(axis.input - 1) / static_cast<double>(axis.output - 1) : 0;
  } else {
    axis.ratio = scale > 0 ? 1 / scale : static_cast<double>(axis.input) / static_cast<double>(axis.output);
  }
  return axis;
}

// For each output position, a run of input positions and their weights.
template <class T>
struct Taps {
  std::vector<int64_t> first;
  std::vector<size_t> starts{0};
  std::vector<T> weights;

  Taps(const Axis& axis, Filter filter) {
    for (int64_t i = 0; i < axis.output; ++i) {
      filter == Filter::kNearest  ? add_nearest(axis, i)
      : filter == Filter::kLinear ? add_linear(axis, i)
                                  : add_smooth(axis, filter, i);
      starts.push_back(weights.size());
    }
  }

  std::span<const T> weights_of(int64_t i) const {
    return {weights.data() + starts[i], weights.data() + starts[i + 1]};
  }

 private:
  // PyTorch finds this position in f32 whatever the dtype.
  void add_nearest(const Axis& axis, int64_t i) {
    const int64_t scaled = truncate_to_integer(static_cast<float>(i) * static_cast<float>(axis.ratio));
    const int64_t position = axis.output == axis.input ? i : axis.output == 2 * axis.input ? i / 2 : scaled;
    first.push_back(std::clamp<int64_t>(position, 0, axis.input - 1));
    weights.push_back(1);
  }

  void add_linear(const Axis& axis, int64_t i) {
    const auto ratio = static_cast<T>(axis.output == axis.input ? 1 : axis.ratio);
    const T source =
        axis.align_corners ? ratio * static_cast<T>(i) : std::max<T>(ratio * (static_cast<T>(i) + T(0.5)) - T(0.5), 0);
    first.push_back(std::clamp<int64_t>(truncate_to_integer(source), 0, axis.input - 1));
    const bool has_next = first.back() + 1 < axis.input && axis.output != axis.input;
    const T part = has_next ? std::clamp<T>(source - static_cast<T>(first.back()), 0, 1) : 0;
    weights.push_back(1 - part);
    if (has_next) weights.push_back(part);
  }

  // When shrinking, the filter widens to cover all of the input.
  void add_smooth(const Axis& axis, Filter filter, int64_t i) {
    const double widening = std::max(axis.ratio, 1.0);
    const double support = (filter == Filter::kSmoothCubic ? 2 : 1) * widening;
    const double center = axis.ratio * (static_cast<double>(i) + 0.5);
    first.push_back(std::clamp<int64_t>(truncate_to_integer(center - support + 0.5), 0, axis.input - 1));
    const int64_t end = std::min(truncate_to_integer(center + support + 0.5), axis.input);
    double total = 0;
    for (int64_t j = first.back(); j < end; ++j) {
      const double distance = (static_cast<double>(j) - center + 0.5) / widening;
      weights.push_back(static_cast<T>(filter == Filter::kSmoothCubic ? cubic_weight(distance, -0.5)
                                                                      : std::max(1 - std::abs(distance), 0.0)));
      total += weights.back();
    }
    for (size_t j = starts.back(); total != 0 && j < weights.size(); ++j) weights[j] /= static_cast<T>(total);
  }
};

// out[length] = the weighted sum of rows that lie `length` apart.
template <class T>
void blend(T* out, const T* rows, std::span<const T> weights, int64_t length) {
  if constexpr (std::is_same_v<T, float>) {
    std::array<const float*, 16> pointers;
    if (length >= 4 && weights.size() <= pointers.size()) {
      for (size_t j = 0; j < weights.size(); ++j) pointers[j] = rows + j * length;
      return simd::row_kernels().blend_rows(out, pointers.data(), weights.data(), std::ssize(weights), length);
    }
  }
  for (int64_t c = 0; c < length; ++c) {
    T sum = 0;
    for (size_t j = 0; j < weights.size(); ++j) sum += weights[j] * rows[j * length + c];
    out[c] = sum;
  }
}

template <class T>
class Resizer {
 public:
  Resizer(const Call& call, Filter filter)
      : rows_(axis_of(call, filter, 0), filter), columns_(axis_of(call, filter, 1), filter) {}

  void operator()(const Call& call) const {
    const Tensor& self = call.tensor(0);
    const Dims& sizes = call.output().sizes;
    const bool channels_last = !self.is_contiguous() && self.has_order(channels_last_order(4));
    const Dims order = channels_last ? channels_last_order(4) : Dims::iota(4);
    const int64_t pixel = channels_last ? sizes[1] : 1;
    const int64_t line = self.sizes[3] * pixel;
    const Input<T> input(self, order);
    const Output<T> out(call.output(), order);
    parallel_for(sizes[0] * sizes[1] / pixel * sizes[2], 4 * sizes[3] * pixel, [&](int64_t begin, int64_t end) {
      const ScratchArray<T> blended(line);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t y = i % sizes[2];
        blend(blended.data(), input.data() + (i / sizes[2] * self.sizes[2] + rows_.first[y]) * line,
              rows_.weights_of(y), line);
        T* result = out.data() + i * sizes[3] * pixel;
        for (int64_t x = 0; x < sizes[3]; ++x)
          blend(result + x * pixel, &blended[columns_.first[x] * pixel], columns_.weights_of(x), pixel);
      }
    });
  }

 private:
  Taps<T> rows_;
  Taps<T> columns_;
};

// PyTorch filters u8 images in fixed point, with weights of 15 bits, and rounds after each direction.
class ByteFilter {
 public:
  ByteFilter(const Call& call, Filter filter, int dim) : taps_(axis_of(call, filter, dim), filter) {
    const double largest = std::ranges::max(taps_.weights);
    while (bits_ < 22 && std::round(std::ldexp(largest, bits_ + 1)) < 1 << 15) ++bits_;
    for (double& weight : taps_.weights) weight = std::round(std::ldexp(weight, bits_));
  }

  // From [outer, length, inner] to [outer, outputs, inner].
  void apply(uint8_t* out, const uint8_t* in, int64_t outer, int64_t length, int64_t inner) const {
    const int64_t outputs = std::ssize(taps_.first);
    parallel_each(outer * outputs, 4 * inner, [&](int64_t i) {
      const uint8_t* rows = in + (i / outputs * length + taps_.first[i % outputs]) * inner;
      const std::span<const double> weights = taps_.weights_of(i % outputs);
      for (int64_t c = 0; c < inner; ++c) {
        int64_t sum = (int64_t{1} << bits_) / 2;
        for (size_t j = 0; j < weights.size(); ++j) sum += truncate_to_integer(weights[j]) * rows[j * inner + c];
        out[i * inner + c] = static_cast<uint8_t>(std::clamp<int64_t>(sum >> bits_, 0, 255));
      }
    });
  }

 private:
  Taps<double> taps_;
  int bits_ = 0;
};

Action plan_bytes(const Call& call, Filter filter) {
  return [&call, rows = ByteFilter(call, filter, 0), columns = ByteFilter(call, filter, 1)] {
    const Dims& sizes = call.tensor(0).sizes;
    const int64_t width = call.output().sizes[3];
    const Input<uint8_t> input(call.tensor(0));
    const Output<uint8_t> out(call.output());
    const ScratchArray<uint8_t> stretched(sizes.product(0, 3) * width);
    columns.apply(stretched.data(), input.data(), sizes.product(0, 3), sizes[3], 1);
    rows.apply(out.data(), stretched.data(), sizes.product(0, 2), sizes[2], width);
  };
}

template <class T>
Action plan_resize(const Call& call, Filter filter) {
  if (call.tensor(0).dtype == DType::kU8) return plan_bytes(call, filter);
  return [&call, resize = Resizer<T>(call, filter)] { resize(call); };
}

Operator resizing(std::string_view name, std::string_view signature, Filter filter) {
  const auto shape = [filter](const Call& call) {
    if (call.tensor(0).dtype != DType::kU8) require_floating(call.tensor(0));
    const int64_t height = axis_of(call, filter, 0).output;
    call.resize({call.tensor(0).sizes[0], call.tensor(0).sizes[1], height, axis_of(call, filter, 1).output});
  };
  const auto tuned = [filter](const Call& call) -> Action {
    return (call.tensor(0).dtype == DType::kF64 ? plan_resize<double> : plan_resize<float>)(call, filter);
  };
  return {name,  signature,   shape, [filter](const Call& call) { plan_resize<double>(call, filter)(); },
          tuned, kKeepsLayout};
}

}  // namespace

void add_resize_operators(OperatorTable& table) {
  constexpr std::string_view kSmooth =
      "Tensor self, int[] output_size, bool align_corners, float? scales_h, float? scales_w -> Tensor";
  table.insert(table.end(),
               {
                   resizing("aten::upsample_nearest2d.vec_out",
                            "Tensor input, int[]? output_size, float[]? scale_factors -> Tensor", Filter::kNearest),
                   resizing("aten::upsample_bilinear2d.vec_out",
                            "Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors -> Tensor",
                            Filter::kLinear),
                   resizing("aten::_upsample_bilinear2d_aa.out", kSmooth, Filter::kSmoothLinear),
                   resizing("aten::_upsample_bicubic2d_aa.out", kSmooth, Filter::kSmoothCubic),
               });
}

}  // namespace bpte
