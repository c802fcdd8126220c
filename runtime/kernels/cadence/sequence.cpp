#include <cmath>

#include "runtime/core/copy.h"
#include "runtime/kernels/cadence/cadence.h"
#include "runtime/kernels/indexing/indices.h"
#include "runtime/kernels/linear/products.h"
#include "runtime/kernels/pointwise/division.h"

// Operators of sequence models: a GRU step, rotary embeddings and packed attention masks.
namespace bpte::cadence {
namespace {

void gru_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  const int64_t width = call.tensor(1).numel();
  const bool fits = input.rank() == 3 && input.sizes[1] == 1 &&
                    call.tensor(2).sizes == Dims{3 * width, input.sizes[2]} &&
                    call.tensor(4).sizes == Dims{3 * width, width} && call.tensor(6).numel() == 3 * width &&
                    call.tensor(8).numel() == 3 * width;
  require(fits, "the weights do not fit one step of shape {} and a state of {}", input.sizes, width);
  call.resize({2, input.sizes[0], 1, width});
}

// The result is the new state twice: as the output and as the state.
void gru(const Call& call, bool tuned) {
  const int64_t batch = call.tensor(0).sizes[0];
  const int64_t width = call.tensor(1).numel();
  const Input<float> hidden(call.tensor(1)), input_bias(call.tensor(6)), hidden_bias(call.tensor(8));
  const ScratchArray<float> from_input(batch * 3 * width), from_hidden(3 * width), states(batch * width);
  const auto project = [&](float* to, const Tensor& rows, const Tensor& weights) {
    (tuned ? multiply_tuned : multiply_plain)(Tensor::contiguous(DType::kF32, {1, rows.sizes[1], 3 * width}, to), rows,
                                              weights.transposed(0, 1).unsqueezed(0));
  };
  project(from_input.data(), call.tensor(0).transposed(0, 1), call.tensor(2));
  project(from_hidden.data(), *hidden.tensor().reshaped({1, 1, width}), call.tensor(4));
  for (int64_t i = 0; i < batch * width; ++i) {
    const int64_t j = i % width;
    const auto x = [&](int64_t gate) {
      return from_input[(i / width * 3 + gate) * width + j] * call.real(3) +
             input_bias[gate * width + j] * call.real(7);
    };
    const auto h = [&](int64_t gate) {
      return from_hidden[gate * width + j] * call.real(5) + hidden_bias[gate * width + j] * call.real(7);
    };
    const double reset = 1 / (1 + std::exp(-x(0) - h(0)));
    const double update = 1 / (1 + std::exp(-x(1) - h(1)));
    states[i] = static_cast<float>((1 - update) * std::tanh(x(2) + reset * h(2)) + update * hidden[j]);
  }
  copy(call.output(), Tensor::contiguous(DType::kF32, {batch, 1, width}, states.data()));
}

// The input is [batch, positions, heads, features...], and the tables [any position, features / 2].
void rope_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& sines = call.tensor(1);
  require(input.rank() >= 4 && sines.rank() == 2 && sines.sizes == call.tensor(2).sizes &&
              input.sizes.product(3, input.rank()) == 2 * sines.sizes[1] &&
              (!call.has(3) || call.tensor(3).numel() == input.sizes[1]),
          "tables of shape {} and the positions do not fit shape {}", sines.sizes, input.sizes);
  shape_like_input(call);
}

// Rotates neighbouring features or, with kHalves, each feature of the first half with its twin in the second.
template <bool kHalves>
void rope(const Call& call, bool tuned) {
  const Tensor& input = call.tensor(0);
  const bool quantized = call.input_count() > 4;
  const int64_t pairs = call.tensor(1).sizes[1];
  const Input<float> sines(call.tensor(1)), cosines(call.tensor(2));
  const Input<int64_t> positions(call.optional_tensor(3));
  const ScratchArray<float> values(input.numel());
  const Tensor work = Tensor::contiguous(DType::kF32, input.sizes, values.data());
  quantized ? dequantize(work, input, real32(call, 4), call.integer(5), tuned) : copy(work, input);
  parallel_each(input.sizes.product(0, 3), 4 * pairs, [&](int64_t head) {
    const int64_t step = head / input.sizes[2] % input.sizes[1];
    const int64_t row = checked_index(positions.at_or(step, step), call.tensor(1).sizes[0], "pos") * pairs;
    for (int64_t i = 0; i < pairs; ++i) {
      float& a = values[2 * head * pairs + (kHalves ? i : 2 * i)];
      float& b = (&a)[kHalves ? pairs : 1];
      const float turned = a * cosines[row + i] - b * sines[row + i];
      b = a * sines[row + i] + b * cosines[row + i];
      a = turned;
    }
  });
  quantized ? quantize(call.output(), work, static_cast<float>(1 / call.real(6)), call.integer(7), tuned)
            : copy(call.output(), work);
}

void resize_packed(const Call& call, Dims sizes) {
  require(!sizes.empty() && sizes.back() % 8 == 0, "the last size of {} is not a multiple of 8", sizes);
  sizes.back() /= 8;
  call.resize(sizes);
}

// Sets bit i % 8 of byte i / 8 where key i is hidden.
template <class IsHidden>
void pack_mask(const Call& call, const IsHidden& is_hidden) {
  const Output<uint8_t> out(call.output());
  std::fill_n(out.data(), call.output().numel(), 0);
  for (int64_t i = 0; i < 8 * call.output().numel(); ++i) out[i / 8] |= static_cast<int>(is_hidden(i)) << (i % 8);
}

void threshold_mask(const Call& call) {
  const Input<float> mask(call.tensor(0));
  const float threshold = call.tensor(0).dtype == DType::kBool ? 1 : real32(call, 1);
  pack_mask(call, [&](int64_t i) { return mask[i] < threshold; });
}

// The last argument is the number of keys. With a sliding window before it, they form a ring.
void position_mask(const Call& call) {
  const Input<int64_t> positions(call.tensor(0));
  const int64_t keys = call.integer(call.input_count() - 1);
  pack_mask(call, [&](int64_t i) {
    const int64_t position = positions[i / keys];
    if (call.input_count() == 2) return i % keys > position;
    const int64_t age = floored_remainder(position - i % keys, keys);
    return age >= call.integer(1) || age > position;
  });
}

void position_mask_shape(const Call& call) {
  resize_packed(call, {call.tensor(0).numel(), call.integer(call.input_count() - 1)});
}

}  // namespace

void add_sequence_rows(OperatorTable& table) {
  constexpr std::string_view kRope = "Tensor input, Tensor sin_tensor, Tensor cos_tensor, Tensor? pos -> Tensor";
  add_rows(table, {"quantized_w8a32_gru.out"},
           row_of("Tensor inputs, Tensor hidden, Tensor weights_inputs, float w_i_scale, Tensor weights_hidden, float "
                  "w_h_scale, "
                  "Tensor bias_inputs, float b_scale, Tensor bias_hidden -> Tensor",
                  gru_shape, gru));
  add_rows(table, {"rope.out"}, row_of(kRope, rope_shape, rope<false>));
  add_rows(table, {"rope_rotate_stacked_halves.out"}, row_of(kRope, rope_shape, rope<true>));
  add_rows(table, {"quantized_rope_rotate_stacked_halves.out"},
           row_of("Tensor input, Tensor sin_tensor, Tensor cos_tensor, Tensor? pos, float in_scale, int in_zero_point, "
                  "float out_scale, "
                  "int out_zero_point -> Tensor",
                  rope_shape, rope<true>));
  add_rows(table, {"sdpa_bitwise_mask_gen.out"},
           {{},
            "Tensor mask, float threshold -> Tensor",
            [](const Call& call) { resize_packed(call, call.tensor(0).sizes); },
            threshold_mask});
  add_rows(table, {"sdpa_bitwise_causal_mask_gen.out"},
           {{}, "Tensor positions, int key_length -> Tensor", position_mask_shape, position_mask});
  add_rows(
      table, {"sdpa_bitwise_ring_mask_gen.out"},
      {{}, "Tensor positions, int sliding_window, int cache_length -> Tensor", position_mask_shape, position_mask});
}

}  // namespace bpte::cadence
