#include <algorithm>

#include "runtime/core/copy.h"
#include "runtime/core/threads.h"
#include "runtime/core/xnnpack_library.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/linear/epilogue.h"
#include "runtime/kernels/linear/narrow_guard.h"
#include "runtime/kernels/spatial/convolution.h"
#include "runtime/kernels/staging.h"
#include "runtime/simd/gemm.h"

// Activations are channels-last here, and weights are [output channel, tap, input channel of its group].
namespace bpte {
namespace {

using enum Convolution::Argument;

class ChannelsLastWeights {
 public:
  ChannelsLastWeights(const Call& call, const Convolution& c) : values_(call.tensor(kWeight).numel()) {
    // [group, narrow channel, wide channel, taps...], then the input channel last.
    Tensor grouped = call.tensor(kWeight).unsqueezed(0);
    grouped.sizes[0] = c.groups;
    grouped.sizes[1] = c.narrow_channels;
    grouped.strides[0] = c.narrow_channels * grouped.strides[1];
    Dims order = Dims::iota(grouped.rank());
    order.erase(c.transposed ? 1 : 2);
    order.push_back(c.transposed ? 1 : 2);
    copy(Tensor::dense(DType::kF32, grouped.sizes, order, data()), grouped);
    if (call.input_count() <= kScale || !call.has(kScale)) return;
    const int64_t per_channel = grouped.numel() / c.output_sizes[1];
    for (int64_t channel = 0; channel < c.output_sizes[1]; ++channel) {
      for (float& weight : std::span(data() + channel * per_channel, per_channel))
        weight *= call.tensor(kScale).as<float>()[channel];
    }
  }

  float* data() const { return values_.data(); }

 private:
  ScratchArray<float> values_;
};

XnnpackOperator pack(const Call& call, const Convolution& c) {
  initialize_xnnpack();
  const ChannelsLastWeights weights(call, c);
  const Input<float> bias(call.optional_tensor(kBias));
  const Epilogue epilogue(call);
  const WindowAxis& y = c.window.axes[1];
  const WindowAxis& x = c.window.axes[2];
  const int64_t inputs = c.transposed ? c.narrow_channels : c.wide_channels;
  const int64_t outputs = c.transposed ? c.wide_channels : c.narrow_channels;
  const auto create = c.transposed ? xnn_create_deconvolution2d_nhwc_f32 : xnn_create_convolution2d_nhwc_f32;
  xnn_operator_t op = nullptr;
  check_xnnpack(create(y.padding, x.padding, y.padding, x.padding, y.kernel, x.kernel, y.stride, x.stride, y.dilation,
                       x.dilation, c.groups, inputs, outputs, c.groups * inputs, c.groups * outputs, weights.data(),
                       bias.data(), epilogue.min, epilogue.max, 0, nullptr, nullptr, &op),
                "pack the weights");
  return XnnpackOperator(op);
}

// How much of a transposed convolution's output lies beyond its last window.
int64_t adjustment_of(const WindowAxis& axis) {
  return axis.input - ((axis.output - 1) * axis.stride - 2 * axis.padding + axis.extent());
}

constexpr int64_t kPositionsPerProduct = 96;

// Adds windows[positions, taps * channels] weights^T to the output, a strip of positions at a time.
void gather_and_multiply(const Convolution& c, float* out, const float* input, const float* weights) {
  const int64_t depth = c.window.kernel_volume() * c.wide_channels;
  const int64_t volume = c.window.output_volume();
  const int64_t strips = (volume + kPositionsPerProduct - 1) / kPositionsPerProduct;
  parallel_each(
      c.batch * c.groups * strips, kPositionsPerProduct * depth * (1 + c.narrow_channels / 8), [&](int64_t task) {
        const int64_t image = task / strips / c.groups;
        const int64_t group = task / strips % c.groups;
        const int64_t first = task % strips * kPositionsPerProduct;
        const int64_t count = std::min(kPositionsPerProduct, volume - first);
        const ScratchArray<float> windows(count * depth);
        std::ranges::fill(windows, 0.0F);
        for (int64_t i = 0; i < count; ++i) {
          c.for_each_tap(first + i, [&](int64_t tap, int64_t position) {
            std::copy_n(input + ((image * c.window.input_volume() + position) * c.groups + group) * c.wide_channels,
                        c.wide_channels, &windows[i * depth + tap * c.wide_channels]);
          });
        }
        simd::gemm(out + ((image * volume + first) * c.groups + group) * c.narrow_channels,
                   c.groups * c.narrow_channels, {windows.data(), depth, 1},
                   {weights + group * c.narrow_channels * depth, 1, depth}, count, c.narrow_channels, depth, true);
      });
}

// The transposed form: each input position's product with the weights is added over its window of the output.
void multiply_and_scatter(const Convolution& c, float* out, const float* input, const float* weights) {
  const int64_t taps = c.window.kernel_volume();
  const int64_t width = c.wide_channels * taps;
  const int64_t volume = c.window.output_volume();
  parallel_each(c.batch * c.groups, volume * width * (1 + c.narrow_channels / 8), [&](int64_t task) {
    const int64_t image = task / c.groups;
    const int64_t group = task % c.groups;
    const ScratchArray<float> products(kPositionsPerProduct * width);
    for (int64_t first = 0; first < volume; first += kPositionsPerProduct) {
      const int64_t count = std::min(kPositionsPerProduct, volume - first);
      simd::gemm(
          products.data(), width,
          {input + ((image * volume + first) * c.groups + group) * c.narrow_channels, c.groups * c.narrow_channels, 1},
          {weights + group * width * c.narrow_channels, 1, c.narrow_channels}, count, width, c.narrow_channels, false);
      for (int64_t i = 0; i < count; ++i) {
        c.for_each_tap(first + i, [&](int64_t tap, int64_t position) {
          float* pixel = out + ((image * c.window.input_volume() + position) * c.groups + group) * c.wide_channels;
          for (int64_t channel = 0; channel < c.wide_channels; ++channel)
            pixel[channel] += products[i * width + channel * taps + tap];
        });
      }
    }
  });
}

// For what XNNPACK cannot pack ahead: three dimensions, or weights that change.
void convolve_by_products(const Call& call, const Convolution& c) {
  const Dims order = channels_last_order(c.output_sizes.size());
  const Input<float> input(call.tensor(kInput), order);
  const ChannelsLastWeights weights(call, c);
  const Output<float> out(call.output(), order);
  call.has(kBias) ? copy(out.tensor().permuted(order), call.tensor(kBias)) : fill(out.tensor(), Scalar());
  (c.transposed ? multiply_and_scatter : gather_and_multiply)(c, out.data(), input.data(), weights.data());
  Epilogue(call).apply(out.tensor(), true);
}

Action plan_packed(const Call& call, const Convolution& c) {
  // Depthwise convolutions of 9 or 25 taps have kernels that fit them exactly.
  const bool depthwise = !c.transposed && c.wide_channels == 1 && c.narrow_channels == 1 &&
                         (c.window.kernel_volume() == 9 || c.window.kernel_volume() == 25);
  const bool narrow = !depthwise && is_narrow_for_xnnpack(c.output_sizes[1] / c.groups);
  if (narrow && !(is_surely_finite(&call.tensor(kWeight)) && is_surely_finite(call.optional_tensor(kBias))))
    return nullptr;
  xnn_operator_t op = &call.cached<xnn_operator>([&] { return pack(call, c); });
  const WindowAxis& y = c.window.axes[1];
  const WindowAxis& x = c.window.axes[2];
  size_t workspace_size = 0;
  size_t alignment = 0;
  check_xnnpack(c.transposed ? xnn_reshape_deconvolution2d_nhwc_f32(op, c.batch, y.output, x.output, adjustment_of(y),
                                                                    adjustment_of(x), nullptr, nullptr, thread_pool())
                             : xnn_reshape_convolution2d_nhwc_f32(op, c.batch, y.input, x.input, &workspace_size,
                                                                  &alignment, nullptr, nullptr, thread_pool()),
                "plan the convolution");
  return [&call, c, op, workspace_size, narrow, order = channels_last_order(c.output_sizes.size())] {
    const Input<float> input(call.tensor(kInput), order);
    if (narrow && !is_surely_finite(&input.tensor())) return convolve_by_products(call, c);
    const Output<float> out(call.output(), order);
    const Scratch workspace(workspace_size);
    check_xnnpack(c.transposed ? xnn_setup_deconvolution2d_nhwc_f32(op, input.data(), out.data())
                               : xnn_setup_convolution2d_nhwc_f32(op, workspace.data(), input.data(), out.data()),
                  "set up the convolution");
    check_xnnpack(xnn_run_operator(op, thread_pool()), "run the convolution");
  };
}

}  // namespace

Action plan_convolution(const Call& call) {
  if (!input_fits_f32(call) || call.tensor(kInput).numel() == 0 || call.tensor(kWeight).numel() == 0) return nullptr;
  const Convolution c(call);
  bool packs = c.spatial_dims <= 2 && call.is_constant(kWeight) && call.is_constant(kBias);
  for (int argument = kStride; argument <= kGroups; ++argument) {
    packs &= !call.value(argument).dynamic;
    for (int k = 0; k < call.list_size(argument); ++k) packs &= !call.item(argument, k).dynamic;
  }
  for (const WindowAxis& axis : c.window.axes) packs &= !c.transposed || adjustment_of(axis) < axis.stride;
  if (packs) return plan_packed(call, c);
  return [&call, c] { convolve_by_products(call, c); };
}

}  // namespace bpte
