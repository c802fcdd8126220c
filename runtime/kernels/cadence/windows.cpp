#include <algorithm>
#include <cmath>

#include "runtime/core/copy.h"
#include "runtime/core/threads.h"
#include "runtime/kernels/cadence/cadence.h"
#include "runtime/kernels/pointwise/driver.h"
#include "runtime/kernels/spatial/window.h"
#include "runtime/kernels/staging.h"
#include "runtime/simd/gemm.h"

// Operators on sliding windows: im2row, quantised convolutions and the average pooling.
namespace bpte::cadence {
namespace {

// As [batch, channels, height, width]. A 1-d signal has height 1.
Tensor as_image(const Tensor& tensor, bool channels_last) {
  require(tensor.rank() == 3 || tensor.rank() == 4, "shape {} is not a batch of signals or images", tensor.sizes);
  const Tensor image = tensor.rank() == 4 ? tensor : tensor.unsqueezed(channels_last ? 1 : 2);
  return channels_last ? image.permuted({0, 3, 1, 2}) : image;
}

// The argument positions of the lists that describe a window. Only a transposed one has `output_padding`.
struct WindowArguments {
  int stride;
  int padding;
  int dilation;
  int output_padding = -1;
};

// Each axis's `input` is the image's size and `output` the number of windows, also where it is transposed.
struct Sliding {
  Sliding(const Call& call, WindowArguments at, const Tensor& image, const Dims& kernel, bool is_signal)
      : transposed(at.output_padding >= 0) {
    // A signal's lists may hold one entry or two, of which the last counts.
    const auto entry = [&](int argument, int d, int64_t neutral) {
      return argument < 0 || (is_signal && d == 0) ? neutral : call.integers(argument, 2)[d];
    };
    for (const int d : {0, 1}) {
      WindowAxis& axis = axes[d];
      axis = {image.sizes[2 + d],      0, kernel[d], entry(at.stride, d, 1), entry(at.padding, d, 0),
              entry(at.dilation, d, 1)};
      transposed ? axis.check() : axis.slide(false);
      if (transposed)
        axis.output =
            (axis.input - 1) * axis.stride - 2 * axis.padding + axis.extent() + entry(at.output_padding, d, 0);
    }
    checked_byte_count(DType::kF32, {image.numel(), axes[0].output, axes[1].output});
  }

  int64_t positions() const { return axes[0].output * axes[1].output; }

  // Copies each tap's part of the image into windows[batch, channels, kernel y, kernel x, y, x], and leaves the
  // rest alone. A transposed window's taps are in the order of flipped weights.
  void unfold(const Tensor& windows, const Tensor& image) const {
    for (int64_t tap = 0; tap < axes[0].kernel * axes[1].kernel; ++tap) {
      const std::array taps{tap / axes[1].kernel, tap % axes[1].kernel};
      Tensor to = windows.selected(2, taps[0]).selected(2, taps[1]);
      Tensor from = image;
      for (const int d : {0, 1}) {
        // Index i on the dense side meets index offset + i * stride on the strided side.
        const WindowAxis& axis = axes[d];
        Tensor& dense = transposed ? from : to;
        Tensor& strided = transposed ? to : from;
        const int64_t offset = axis.position(0, transposed ? axis.kernel - 1 - taps[d] : taps[d]);
        const int64_t first = (std::max<int64_t>(-offset, 0) + axis.stride - 1) / axis.stride;
        const int64_t end =
            std::min(dense.sizes[2 + d], (strided.sizes[2 + d] - offset + axis.stride - 1) / axis.stride);
        const int64_t count = std::max<int64_t>(end - first, 0);
        dense = dense.narrowed(2 + d, first, count);
        strided = strided.narrowed(2 + d, offset + first * axis.stride, count, axis.stride);
      }
      copy(to, from);
    }
  }

  bool transposed;
  std::array<WindowAxis, 2> axes;
};

struct Im2Row {
  explicit Im2Row(const Call& call)
      : transposed(call.input_count() == 8),
        channels_last(call.flag(call.input_count() - 1)),
        image(as_image(call.tensor(0), channels_last)),
        kernel(call.integers(1, 2)),
        sliding(call, {4, 3, 2, transposed ? 5 : -1}, image, kernel, false) {}

  bool transposed;
  bool channels_last;
  Tensor image;
  Dims kernel;
  Sliding sliding;
};

void im2row_shape(const Call& call) {
  const Im2Row rows(call);
  call.resize({rows.image.sizes[0], rows.sliding.positions(), rows.image.sizes[1] * rows.kernel.product()});
}

void im2row(const Call& call) {
  const Im2Row rows(call);
  const Tensor& image = rows.image;
  const Staged out(call.output(), call.output().dtype, {0, 1, 2}, Staged::Use::kWrite);
  const ScratchArray<double> zero_points(image.sizes[0]);
  per_channel(call, call.input_count() - 2, image.sizes[0], zero_points.data());
  copy(out.tensor(), Tensor::contiguous(DType::kF64, {image.sizes[0], 1, 1}, zero_points.data()));
  // Only the transposed form keeps the channels last within a row.
  const Dims order = rows.transposed && rows.channels_last ? Dims{0, 4, 5, 2, 3, 1} : Dims{0, 4, 5, 1, 2, 3};
  const Dims sizes{image.sizes[0],
                   image.sizes[1],
                   rows.kernel[0],
                   rows.kernel[1],
                   rows.sliding.axes[0].output,
                   rows.sliding.axes[1].output};
  rows.sliding.unfold(Tensor::dense(call.output().dtype, sizes, order, out.tensor().data), image);
}

enum class Layout : uint8_t { kNchw, kNhwc, kTransposed };

struct QuantizedConvolution {
  QuantizedConvolution(const Call& call, Layout layout)
      : shift(layout == Layout::kTransposed ? 1 : 0),
        channels_last(shift != 0 ? call.flag(call.input_count() - 1) : layout == Layout::kNhwc),
        groups(call.integer(6 + shift)),
        image(as_image(call.tensor(0), channels_last)),
        weights(weights_of(call)),
        sliding(call, {3, 4, 5, shift != 0 ? 6 : -1}, image, weights.sizes.slice(2, 4), call.tensor(0).rank() == 3) {
    require(groups >= 1 && weights.sizes[0] % groups == 0 && weights.sizes[1] * groups == image.sizes[1] &&
                call.tensor(2).sizes == Dims{weights.sizes[0]},
            "weights of shape {} in {} groups and their bias do not fit shape {}", call.tensor(1).sizes, groups,
            call.tensor(0).sizes);
  }

  // As [outputs, inputs / groups, height, width]. Channels-last depthwise weights are stored as [kernel..., outputs].
  Tensor weights_of(const Call& call) const {
    const Tensor& stored = call.tensor(1);
    if (!channels_last || stored.rank() != call.tensor(0).rank() - 1) return as_image(stored, channels_last);
    return as_image(stored.unsqueezed(0), true).transposed(0, 1);
  }

  // How much later than in the plain signature the arguments from `groups` on are.
  int shift;
  bool channels_last;
  int64_t groups;
  Tensor image;
  Tensor weights;
  Sliding sliding;
};

template <Layout kLayout>
void convolution_shape(const Call& call) {
  const QuantizedConvolution c(call, kLayout);
  Dims sizes{c.image.sizes[0], c.sliding.axes[0].output, c.sliding.axes[1].output};
  if (call.tensor(0).rank() == 3) sizes.erase(1);
  sizes.insert(c.channels_last ? sizes.size() : 1, c.weights.sizes[0]);
  call.resize(sizes);
}

// sums[outputs, positions] += weights[outputs, depth] windows[group, depth, positions], in the order of depth.
void accumulate(float* sums, const float* weights, const float* windows, int64_t groups, int64_t outputs, int64_t depth,
                int64_t positions, bool tuned) {
  constexpr int64_t kStrip = 128;
  const int64_t strips = (positions + kStrip - 1) / kStrip;
  parallel_each(groups * strips, outputs * depth * kStrip / 8, [&](int64_t task) {
    const int64_t group = task / strips;
    const int64_t first = task % strips * kStrip;
    const int64_t count = std::min(kStrip, positions - first);
    float* c = sums + group * outputs * positions + first;
    const float* a = weights + group * outputs * depth;
    const float* b = windows + group * depth * positions + first;
    if (tuned) return simd::gemm_in_order(c, positions, {a, depth, 1}, {b, positions, 1}, outputs, count, depth);
    for (int64_t i = 0; i < outputs * depth; ++i) {
      for (int64_t p = 0; p < count; ++p) c[i / depth * positions + p] += a[i] * b[i % depth * positions + p];
    }
  });
}

// The stock kernel adds to the bias in f32, which can round, so the taps are taken in its order: as stored.
template <Layout kLayout>
void convolution(const Call& call, bool tuned) {
  const QuantizedConvolution c(call, kLayout);
  const int64_t outputs = c.weights.sizes[0];
  const int64_t depth = c.weights.sizes.product(1, 4);
  const int64_t positions = c.sliding.positions();
  const int64_t inputs = c.weights.sizes[1];
  const ScratchArray<float> weights(outputs * depth), image(c.image.sizes.product(1, 4)),
      windows(c.groups * depth * positions), sums(outputs * positions);
  const ScratchArray<double> scales(outputs);
  per_channel(call, 9 + c.shift, outputs, scales.data());
  dequantize(
      Tensor::dense(DType::kF32, c.weights.sizes, c.channels_last ? Dims{0, 2, 3, 1} : Dims::iota(4), weights.data()),
      c.weights, 1, number(call, 8 + c.shift).integer(), tuned);
  // The groups take the place of the batch.
  const Tensor grouped =
      Tensor::contiguous(DType::kF32, {c.groups, inputs, c.image.sizes[2], c.image.sizes[3]}, image.data());
  const Tensor unfolded = Tensor::dense(
      DType::kF32,
      {c.groups, inputs, c.weights.sizes[2], c.weights.sizes[3], c.sliding.axes[0].output, c.sliding.axes[1].output},
      c.channels_last ? Dims{0, 2, 3, 1, 4, 5} : Dims::iota(6), windows.data());
  fill(unfolded, Scalar());
  for (int64_t n = 0; n < c.image.sizes[0]; ++n) {
    const Tensor source = c.image.selected(0, n);
    dequantize(Tensor::contiguous(DType::kF32, source.sizes, image.data()), source, 1, call.integer(7 + c.shift),
               tuned);
    c.sliding.unfold(unfolded, grouped);
    copy(Tensor::contiguous(DType::kF32, {outputs, positions}, sums.data()), call.tensor(2).unsqueezed(1));
    accumulate(sums.data(), weights.data(), windows.data(), c.groups, outputs / c.groups, depth, positions, tuned);
    const Tensor target = as_image(call.output(), c.channels_last).selected(0, n);
    const Tensor result = Tensor::contiguous(DType::kF32, target.sizes, sums.data());
    map_elements(math<2, kReals>([](auto a, auto b) { return a * b; }, simd::Function::kMul), DType::kF32, result,
                 std::array{result, Tensor::contiguous(DType::kF64, {outputs, 1, 1}, scales.data())}, tuned);
    quantize(target, result, 1 / real32(call, 10 + c.shift), call.integer(11 + c.shift), tuned);
  }
}

enum PoolArgument {
  kKernel = 1,
  kStride,
  kPadding,
  kCeilMode,
  kCountsPadding,
  kDivisor,
  kZeroPoint,
  kPoolsChannelsLast
};

std::array<WindowAxis, 2> pool_axes(const Call& call) {
  require(call.tensor(0).rank() == 4 || (call.tensor(0).rank() == 3 && !call.flag(kPoolsChannelsLast)),
          "shape {} is not an image", call.tensor(0).sizes);
  std::array<WindowAxis, 2> axes;
  for (const int d : {0, 1}) {
    axes[d] = {call.tensor(0).sizes[call.tensor(0).rank() - 2 - call.flag(kPoolsChannelsLast) + d], 0,
               call.integers(kKernel, 2)[d], call.integers(call.list_size(kStride) != 0 ? kStride : kKernel, 2)[d],
               call.list_size(kPadding) != 0 ? call.integers(kPadding, 2)[d] : 0};
    axes[d].slide(call.flag(kCeilMode));
  }
  return axes;
}

void pool_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  for (const int d : {0, 1}) sizes[sizes.size() - 2 - call.flag(kPoolsChannelsLast) + d] = pool_axes(call)[d].output;
  call.resize(sizes);
}

// Padding that counts holds the zero point.
void average_pool(const Call& call) {
  const auto [y_axis, x_axis] = pool_axes(call);
  const Dims order = call.flag(kPoolsChannelsLast) ? Dims{0, 3, 1, 2} : Dims::iota(call.tensor(0).rank());
  const Input<float> input(call.tensor(0), order);
  const ScratchArray<float> means(call.output().numel());
  const float zero_point = real32(call, kZeroPoint);
  for (int64_t i = 0; i < call.output().numel(); ++i) {
    const WindowAxis::Span y = y_axis.span(i / x_axis.output % y_axis.output), x = x_axis.span(i % x_axis.output);
    const float* plane = input.data() + i / x_axis.output / y_axis.output * y_axis.input * x_axis.input;
    const int64_t counted = call.flag(kCountsPadding) ? y.padded_count * x.padded_count : y.count * x.count;
    float sum = zero_point * static_cast<float>(counted - y.count * x.count);
    for (int64_t j = 0; j < y.count * x.count; ++j)
      sum += plane[(y.first + j / x.count) * x_axis.input + x.first + j % x.count];
    means[i] = sum * (1 / static_cast<float>(call.integer_or(kDivisor, counted)));
  }
  const Tensor result = Tensor::dense(DType::kF32, call.output().sizes, order, means.data());
  is_integral(call.output().dtype) ? quantize(call.output(), result, 1, 0, true) : copy(call.output(), result);
}

}  // namespace

void add_window_rows(OperatorTable& table) {
  using enum Layout;
  constexpr std::string_view kPlain =
      "Tensor input, Tensor weight, Tensor bias, int[] stride, int[] padding, int[] dilation, int groups, int "
      "input_zero_point, "
      "Any? weight_zero_point, Any bias_scale, float out_scale, int out_zero_point, Any out_multiplier, Any out_shift "
      "-> Tensor";
  constexpr std::string_view kWithOffset =
      "Tensor input, Tensor weight, Tensor bias, int[] stride, int[] padding, int[] dilation, int groups, int "
      "input_zero_point, "
      "Any? weight_zero_point, Any bias_scale, float out_scale, int out_zero_point, Any out_multiplier, Any out_shift, "
      "Tensor? offset -> Tensor";
  const Operator first = row_of(kPlain, convolution_shape<kNchw>, convolution<kNchw>);
  const Operator last = row_of(kPlain, convolution_shape<kNhwc>, convolution<kNhwc>);
  add_rows(table,
           {"quantized_conv1d_ncl.out", "quantized_conv1d_ncl.per_tensor_out", "quantized_depthwise_conv1d_ncl.out",
            "quantized_depthwise_conv1d_ncl.per_tensor_out", "quantized_conv2d_nchw.out",
            "quantized_conv2d_nchw.per_tensor_out"},
           first);
  add_rows(table,
           {"quantized_conv1d_nlc.out", "quantized_depthwise_conv1d_nlc.out",
            "quantized_depthwise_conv1d_nlc.per_tensor_out", "quantized_conv2d_nhwc.out",
            "quantized_conv2d_depthwise_nhwc.out"},
           last);
  for (const char* variant : {"", "_dilated", "_depthwise"}) {
    for (const char* types : {"asym8sxsym8s_asym8s", "asym8uxsym8u_asym8u"}) {
      add_rows(table, {fmt::format("quantized_conv2d_nchw{}_{}.per_tensor_out", variant, types)}, first);
      add_rows(table, {fmt::format("quantized_conv2d_nhwc{}_{}.per_tensor_out", variant, types)}, last);
    }
  }
  add_rows(table, {"quantized_conv1d_nlc.per_tensor_out", "quantized_conv2d_nhwc.per_tensor_out"},
           row_of(kWithOffset, convolution_shape<kNhwc>, convolution<kNhwc>));
  add_rows(table, {"quantized_transposed_conv.out"},
           row_of("Tensor input, Tensor weight, Tensor bias, int[] stride, int[] padding, int[] dilation, int[] "
                  "output_padding, int groups, "
                  "int input_zero_point, Any weight_zero_point, Any bias_scale, float out_scale, int out_zero_point, "
                  "Any out_multiplier, "
                  "Any out_shift, bool channel_last -> Tensor",
                  convolution_shape<kTransposed>, convolution<kTransposed>));

  add_rows(table, {"im2row.out", "im2row.per_tensor_out"},
           {{},
            "Tensor input, int[] kernel_size, int[] dilation, int[] padding, int[] stride, Any in_zero_point, bool "
            "channel_last -> Tensor",
            im2row_shape,
            im2row});
  add_rows(table, {"transposed_im2row.out"},
           {{},
            "Tensor input, int[] kernel_size, int[] dilation, int[] padding, int[] stride, int[] output_padding, Any "
            "in_zero_point, "
            "bool channel_last -> Tensor",
            im2row_shape,
            im2row});
  add_rows(table, {"avg_pool2d.out"},
           {{},
            "Tensor input, int[] kernel_size, int[] stride, int[] padding, bool ceil_mode, bool count_include_pad, "
            "int? divisor_override, "
            "Any? in_zero_point, bool channel_last -> Tensor",
            pool_shape,
            average_pool});
}

}  // namespace bpte::cadence
