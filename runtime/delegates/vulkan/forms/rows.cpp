#include "runtime/delegates/vulkan/forms/rows.h"

#include <algorithm>
#include <bit>

#include "runtime/core/loop_nest.h"
#include "runtime/delegates/vulkan/forms/forms.h"
#include "runtime/kernels/reduce/axes.h"

// Reductions, softmax and normalisation.
namespace bpte::vulkan {
namespace {

using namespace glsl;

// A thread goes over its part of a row at most this often.
constexpr int64_t kPasses = 3;

// The threads that share a row, or 1. Sharing costs barriers, which a software renderer is slow at; a real GPU needs
// it to keep busy and to read whole cache lines.
int32_t threads_per_row(const Limits& limits, int64_t rows, int64_t width, bool is_unit_step) {
  const bool alone = limits.software ? width <= 2048 : width <= 32 || (!is_unit_step && rows >= 4096 && width <= 2048);
  if (alone) return 1;
  const auto wanted = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(width / 256)));
  return static_cast<int32_t>(std::clamp<int64_t>(wanted, kGroupSize, limits.group_size));
}

// The result and the input without the dimension of the rows, with their other dimensions merged.
std::array<Tensor, 2> row_starts(const Tensor& to, const Tensor& from) {
  std::array starts{to.selected(to.rank() - 1, 0), from.selected(from.rank() - 1, 0)};
  merge_dimensions(starts);
  return starts;
}

}  // namespace

Tensor over_rows(Encoder& encoder, DType dtype, const RowWork& work) {
  const int kept = work.from.rank() - work.along;
  const int64_t width = work.from.sizes.product(kept, work.from.rank());
  const bool reduces = work.function < kRowSoftmax;
  Dims sizes = work.from.sizes.slice(0, kept);
  Tensor result = encoder.allocate(dtype, reduces ? sizes : work.from.sizes);
  if (result.numel() == 0) return result;
  sizes.push_back(reduces ? 1 : width);
  const Tensor to = *result.reshaped(sizes);
  sizes.back() = width;
  Tensor from = reshape(encoder, encoder.resident(work.from), sizes);
  if (row_starts(to, from)[0].rank() > kRowRank) from = copy_of(encoder, from);

  const std::array<Tensor, 2> starts = row_starts(to, from);
  const int64_t rows = starts[0].numel();
  const int32_t sharers = threads_per_row(encoder.limits(), rows, width, from.strides.back() == 1);
  const bool together = sharers > 1;
  Dispatch dispatch{{together && encoder.limits().subgroup_arithmetic ? Shader::kRowsWithSubgroups : Shader::kRows,
                     together ? sharers : kGroupSize,
                     result_kind(dtype),
                     work.function,
                     {together, is_integral(from.dtype), work.weight != nullptr, work.bias != nullptr}}};
  RowParameters parameters{.count = static_cast<int32_t>(rows),
                           .sizes = {1, 1},
                           .width = static_cast<int32_t>(width),
                           .to = {encoder.bind(dispatch, 0, to), {}, 1},
                           .from = {encoder.bind(dispatch, 1, from), {}, static_cast<int32_t>(from.strides.back())},
                           .epsilon = static_cast<float>(work.epsilon),
                           .visible = static_cast<int32_t>(std::clamp(work.visible, -work.period, width)),
                           .period = static_cast<int32_t>(work.period)};
  std::ranges::reverse_copy(starts[0].strides, parameters.to.strides);
  std::ranges::reverse_copy(starts[1].strides, parameters.from.strides);
  std::ranges::reverse_copy(starts[0].sizes.slice(starts[0].rank() == kRowRank ? 1 : 0, starts[0].rank()),
                            parameters.sizes);
  if (work.weight != nullptr) parameters.weight_offset = encoder.bind(dispatch, 2, dense_reals(encoder, *work.weight));
  if (work.bias != nullptr) parameters.bias_offset = encoder.bind(dispatch, 3, dense_reals(encoder, *work.bias));
  dispatch.set_parameters(parameters);
  encoder.add(std::move(dispatch), rows * sharers, kPasses * (width / sharers + sharers + 2));
  return result;
}

namespace {

void give_rows(Encoder& encoder, const Call& call, int k, const RowWork& work) {
  Tensor& output = call.output_value(k).tensor;
  output = *over_rows(encoder, output.dtype, work).reshaped(output.sizes);
}

Form reduction(int function) {
  return [function](Encoder& encoder, const Call& call) {
    const Tensor& self = call.tensor(0);
    const Axes axes(self, call.value(1).kind == Value::Kind::kScalar ? Dims{call.integer(1)} : call.integers(1));
    RowWork work{function, self.permuted(axes.order()), self.rank() - axes.result_sizes(false).size()};
    // A dtype argument casts the input first.
    if (function == kRowSum && is_floating(self.dtype) && is_integral(call.output().dtype))
      work.from = compute(encoder, call.output().dtype, {.a = work.from});
    give_rows(encoder, call, 0, work);
  };
}

Form softmax(int function) {
  return [function](Encoder& encoder, const Call& call) {
    const Tensor& self = call.tensor(0);
    if (self.rank() == 0) return give_rows(encoder, call, 0, {function, self, 0});
    const int dim = call.dim(1, self.rank());
    const int last = self.rank() - 1;
    call.output_value().tensor =
        over_rows(encoder, call.output().dtype, {function, self.transposed(dim, last)}).transposed(dim, last);
  };
}

// Outputs 1 and 2 of a normalisation, if they are read.
void give_statistics(Encoder& encoder, const Call& call, const Tensor& rows, int along, double epsilon) {
  for (const int k : {1, 2}) {
    if (call.output_value(k).unread) {
      make_output(encoder, call, k);
    } else {
      give_rows(encoder, call, k, {k == 1 ? kRowMean : kRowInverseDeviation, rows, along, epsilon});
    }
  }
}

void layer_norm(Encoder& encoder, const Call& call) {
  give_rows(encoder, call, 0,
            {kRowLayerNorm, call.tensor(0), call.list_size(1), call.real(4), call.optional_tensor(2),
             call.optional_tensor(3)});
  give_statistics(encoder, call, call.tensor(0), call.list_size(1), call.real(4));
}

void rms_norm(Encoder& encoder, const Call& call) {
  give_rows(encoder, call, 0, {kRowRmsNorm, call.tensor(0), 1, call.real(2), &call.tensor(1)});
}

// Argument i as it broadcasts along the channels of argument 0, or `absent`.
Operand per_channel(Encoder& encoder, const Call& call, int i, double absent = 0) {
  if (!call.has(i)) return absent;
  Dims sizes = Dims::filled(call.tensor(0).rank(), 1);
  sizes[1] = call.tensor(i).numel();
  return reshape(encoder, call.tensor(i), sizes);
}

void group_norm(Encoder& encoder, const Call& call) {
  const Tensor& self = call.tensor(0);
  const int64_t groups = call.integer(6);
  const Dims sizes{self.sizes[0], groups, self.sizes.product(1, self.rank()) / groups};
  const Tensor rows = reshape(encoder, self, sizes);
  const Tensor standard = *over_rows(encoder, DType::kF32, {kRowLayerNorm, rows, 1, call.real(7)}).reshaped(self.sizes);
  map(encoder, make_output(encoder, call),
      {kMulAdd, standard, per_channel(encoder, call, 1, 1), per_channel(encoder, call, 2)});
  give_statistics(encoder, call, rows, 1, call.real(7));
}

void batch_norm(Encoder& encoder, const Call& call) {
  const auto real = [&](const Map& work) { return compute(encoder, DType::kF32, work); };
  const Tensor variance = real({kAdd, per_channel(encoder, call, 4), call.real(6), {}, Scalar(1.0)});
  const Tensor scale = real({kMul, real({kRsqrt, variance}), per_channel(encoder, call, 1, 1)});
  const Tensor shift =
      real({kAdd, per_channel(encoder, call, 2), real({kMul, per_channel(encoder, call, 3), scale}), {}, Scalar(-1.0)});
  call.output_value().tensor = compute(encoder, call.output().dtype, {kMulAdd, call.tensor(0), scale, shift});
  for (const int k : {1, 2}) make_output(encoder, call, k);
}

}  // namespace

void add_row_forms(FormTable& table) {
  table.insert({
      {"aten::sum.IntList_out", reduction(kRowSum)},
      {"aten::mean.out", reduction(kRowMean)},
      {"aten::amax.out", reduction(kRowMax)},
      {"aten::amin.out", reduction(kRowMin)},
      {"aten::any.out", reduction(kRowAny)},
      {"aten::argmax.out", reduction(kRowArgMax)},
      {"aten::argmin.out", reduction(kRowArgMin)},
      {"aten::_softmax.out", softmax(kRowSoftmax)},
      {"aten::_log_softmax.out", softmax(kRowLogSoftmax)},
      {"aten::native_layer_norm.out", layer_norm},
      {"et_vk::rms_norm", rms_norm},
      {"aten::native_group_norm.out", group_norm},
      {"aten::_native_batch_norm_legit_no_training.out", batch_norm},
  });
}

}  // namespace bpte::vulkan
