#include <cmath>

#include "runtime/core/copy.h"
#include "runtime/kernels/layout/moving.h"
#include "runtime/kernels/llm/attention.h"
#include "runtime/kernels/pointwise/driver.h"
#include "runtime/kernels/staging.h"

// Operators on reals that a .pte has only in pieces, and a Vulkan blob has whole.
namespace bpte {
namespace {

Operator internal(Operator row) {
  row.traits |= kInternal;
  return row;
}

void select_as_symint(const Call& call) {
  const Tensor chosen = select_index(call.tensor(0), call.integer(1), call.integer(2));
  require(chosen.numel() == 1, "shape {} has more than one element at that index", call.tensor(0).sizes);
  call.output_value().scalar = Scalar(first_element(chosen).integer());
}

void rms_norm_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  require_floating(input);
  require(input.rank() > 0 && call.tensor(1).numel() == input.sizes.back(), "weights of shape {} do not fit shape {}",
          call.tensor(1).sizes, input.sizes);
  shape_like_input(call);
}

void rms_norm(const Call& call) {
  const Input<double> input(call.tensor(0)), weight(call.tensor(1));
  const Output<double> out(call.output());
  const int64_t width = call.tensor(0).sizes.back();
  for (int64_t row = 0; row < call.output().numel(); row += width) {
    double squares = 0;
    for (int64_t i = 0; i < width; ++i) squares += input[row + i] * input[row + i];
    const double scale = 1 / std::sqrt(squares / static_cast<double>(width) + call.real(2));
    for (int64_t i = 0; i < width; ++i) out[row + i] = input[row + i] * scale * weight[i];
  }
}

void grid_priors_shape(const Call& call) {
  const Dims& sizes = call.tensor(0).sizes;
  require_floating(call.output());
  require(sizes.size() >= 2, "shape {} is not an image", sizes);
  call.resize({sizes.product(sizes.size() - 2, sizes.size()), 2});
}

void grid_priors(const Call& call) {
  const Output<double> out(call.output());
  const int64_t width = call.tensor(0).sizes.back();
  for (int64_t i = 0; i < call.output().numel(); ++i) {
    const int64_t position = i % 2 == 0 ? i / 2 % width : i / 2 / width;
    out[i] = (static_cast<double>(position) + call.real(2)) * call.real(1);
  }
}

Dims score_sizes(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  sizes[3] = call.tensor(1).sizes[2];
  return sizes;
}

void attention_shape(const Call& call) {
  Dims query = call.tensor(0).sizes;
  const Dims& keys = call.tensor(1).sizes;
  const Dims& values = call.tensor(2).sizes;
  require_floating(call.output());
  require(query.size() == 4 && keys.size() == 4 && values.size() == 4 && keys.slice(0, 3) == values.slice(0, 3) &&
              keys[0] == query[0] && keys[3] == query[3] && keys[1] > 0 && query[1] % keys[1] == 0,
          "queries {}, keys {} and values {} do not fit together", query, keys, values);
  if (call.has(3)) call.tensor(3).expanded(score_sizes(call));
  query[3] = values[3];
  call.resize(query);
}

// One head at a time, since each can have its own mask.
void attention(const Call& call) {
  const Dims& sizes = call.tensor(0).sizes;
  for (int64_t i = 0; i < sizes[0] * sizes[1]; ++i) {
    const auto head = [&](const Tensor& tensor) {
      return tensor.narrowed(0, i / sizes[1], 1).narrowed(1, i % sizes[1] / (sizes[1] / tensor.sizes[1]), 1);
    };
    Attention one{head(call.output()), head(call.tensor(0)), head(call.tensor(1)), head(call.tensor(2))};
    if (call.has(3)) one.mask = head(call.tensor(3).expanded(score_sizes(call))).selected(0, 0).selected(0, 0);
    one.scale = call.real_or(4, 1 / std::sqrt(static_cast<double>(sizes[3])));
    attend_plain(one);
  }
}

}  // namespace

void add_fused_operators(OperatorTable& table) {
  for (const Operator& row : {
           pointwise("et_vk::hardshrink", "Tensor self, Scalar lambd -> Tensor",
                     math<2, kReals>([](auto x, auto bound) { return std::abs(x) <= bound ? 0 : x; })),
           pointwise("et_vk::hardswish", kUnary,
                     math<1, kReals>([]<class T>(T x) { return x * minimum(maximum(x + 3, T(0)), T(6)) / 6; })),
           pointwise("et_vk::swiglu", "Tensor gate, Tensor up -> Tensor",
                     math<2, kReals>([](auto gate, auto up) { return gate / (1 + std::exp(-gate)) * up; })),
           Operator{"et_vk::select_as_symint", "Tensor self, int dim, int index -> Scalar", nullptr, select_as_symint,
                    nullptr, kShapeFromData},
           Operator{"et_vk::rms_norm", "Tensor input, Tensor weight, float eps -> Tensor", rms_norm_shape, rms_norm},
           Operator{"et_vk::grid_priors", "Tensor self, int stride, float offset -> Tensor", grid_priors_shape,
                    grid_priors},
           Operator{"et_vk::sdpa", "Tensor query, Tensor key, Tensor value, Tensor? attn_mask, float? scale -> Tensor",
                    attention_shape, attention},
       }) {
    table.push_back(internal(row));
  }
}

}  // namespace bpte
