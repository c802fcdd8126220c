#include "runtime/delegates/vulkan/forms/image.h"

#include <algorithm>

#include "runtime/delegates/vulkan/forms/forms.h"
#include "runtime/kernels/families.h"

// Pooling and resampling.
namespace bpte::vulkan {

using namespace glsl;

Axis axis_of(const WindowAxis& axis) {
  if (std::max(axis.input, axis.output) + 2 * axis.padding + axis.extent() + 4 * axis.stride > INT32_MAX)
    fail(Fault::kUnsupported, "a window that reaches past position 2^31");
  const auto word = [](int64_t value) { return static_cast<int32_t>(value); };
  return {word(axis.input),  word(axis.output),  word(axis.kernel),
          word(axis.stride), word(axis.padding), word(axis.dilation)};
}

namespace {

// Dimension 0 is y and 1 is x.
WindowAxis sizes_of(const Call& call, int dim) {
  const int at = call.output().rank() - 2 + dim;
  return {call.tensor(0).sizes[at], call.output().sizes[at]};
}

// The output keeps a channels-last input's layout.
void add_image(Encoder& encoder, const Call& call, int k, int function, ImageParameters parameters) {
  require_floating(call.tensor(0));
  const auto batched = [](const Tensor& tensor) { return tensor.rank() == 4 ? tensor : tensor.unsqueezed(0); };
  const Tensor from = batched(encoder.resident(call.tensor(0)));
  const bool channels_last = call.output().rank() == 4 && from.strides[1] == 1 && from.sizes[1] > 1;
  const Tensor to =
      channels_last ? make_output(encoder, call, k, channels_last_order(4)) : make_output(encoder, call, k);
  Dispatch dispatch{{Shader::kImage, kGroupSize, result_kind(to.dtype), function, {channels_last}}};
  parameters.count = static_cast<int32_t>(to.numel());
  parameters.channels = static_cast<int32_t>(from.sizes[1]);
  parameters.to_offset = encoder.bind(dispatch, 0, to);
  parameters.from_offset = encoder.bind(dispatch, 1, from);
  std::ranges::copy(from.strides, parameters.from_strides);
  if (function == kGridSample) {
    require_floating(call.tensor(1));
    const Tensor grid = encoder.resident(call.tensor(1));
    parameters.grid_offset = encoder.bind(dispatch, 2, grid);
    std::ranges::copy(grid.strides, parameters.grid_strides);
  }
  dispatch.set_parameters(parameters);
  const auto steps = [](const Axis& axis) { return int64_t{std::min(axis.kernel, axis.size)} + 2; };
  encoder.add(std::move(dispatch), to.numel(), steps(parameters.y) * steps(parameters.x));
}

Axis pooling_axis(const Call& call, int dim, bool dilates) {
  WindowAxis axis = sizes_of(call, dim);
  axis.kernel = call.integers(1, 2)[dim];
  axis.stride = call.list_size(2) != 0 ? call.integers(2, 2)[dim] : axis.kernel;
  axis.padding = call.integers(3, 2)[dim];
  if (dilates) axis.dilation = call.integers(4, 2)[dim];
  return axis_of(axis);
}

void max_pool(Encoder& encoder, const Call& call) {
  const ImageParameters parameters{.y = pooling_axis(call, 0, true), .x = pooling_axis(call, 1, true)};
  add_image(encoder, call, 0, kMaxPool, parameters);
  if (call.output_value(1).unread) {
    make_output(encoder, call, 1);
  } else {
    add_image(encoder, call, 1, kMaxPoolIndex, parameters);
  }
}

void average_pool(Encoder& encoder, const Call& call) {
  add_image(encoder, call, 0, kAveragePool,
            {.y = pooling_axis(call, 0, false),
             .x = pooling_axis(call, 1, false),
             .uses_padding = call.flag(5),
             .divisor = static_cast<int32_t>(call.integer_or(6, 0))});
}

// Input steps for each output step, with PyTorch's special cases.
float ratio_of(const Call& call, int dim, int function, bool align_corners) {
  const WindowAxis axis = sizes_of(call, dim);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  if (align_corners) return static_cast<float>(output > 1 ? (input - 1) / (output - 1) : 0);
  const bool by_sizes = call.has(1) || output == input || (function == kNearest && output == 2 * input);
  return static_cast<float>(by_sizes ? input / output : 1 / call.item(call.input_count() - 1, dim).scalar.real());
}

template <int kFunction>
void resize(Encoder& encoder, const Call& call) {
  const bool align_corners = kFunction == kBilinear && call.flag(2);
  add_image(encoder, call, 0, kFunction,
            {.y = axis_of(sizes_of(call, 0)),
             .x = axis_of(sizes_of(call, 1)),
             .y_ratio = ratio_of(call, 0, kFunction, align_corners),
             .x_ratio = ratio_of(call, 1, kFunction, align_corners),
             .align_corners = align_corners});
}

void grid_sample(Encoder& encoder, const Call& call) {
  add_image(encoder, call, 0, kGridSample,
            {.y = axis_of(sizes_of(call, 0)),
             .x = axis_of(sizes_of(call, 1)),
             .align_corners = call.flag(4),
             .uses_padding = call.flag(3)});
}

}  // namespace

void add_image_forms(FormTable& table) {
  table.insert({
      {"aten::max_pool2d_with_indices.out", max_pool},
      {"aten::avg_pool2d.out", average_pool},
      {"aten::upsample_nearest2d.vec_out", resize<kNearest>},
      {"aten::upsample_bilinear2d.vec_out", resize<kBilinear>},
      {"aten::grid_sampler_2d.out", grid_sample},
  });
}

}  // namespace bpte::vulkan
