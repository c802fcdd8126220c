#include "runtime/kernels/llm/attention.h"

#include <cmath>

#include "runtime/delegates/vulkan/forms/forms.h"
#include "runtime/delegates/vulkan/forms/gemm.h"
#include "runtime/delegates/vulkan/forms/rows.h"
#include "runtime/kernels/vulkan/rotation.h"

// Attention, its cache and rotary embeddings.
namespace bpte::vulkan {
namespace {

using namespace glsl;

// The query heads that share a key head are the rows of one product. The mask broadcasts to the scores.
Tensor attend(Encoder& encoder, DType dtype, const Attention& attention) {
  const Dims& query = attention.query.sizes;
  const Dims& values = attention.values.sizes;
  const int64_t batches = values[0] * values[1];
  const int64_t rows = query[1] / values[1] * query[2];
  const auto matrices = [&](const Tensor& tensor) {
    return reshape(encoder, tensor, {batches, tensor.sizes[2], tensor.sizes[3]});
  };
  const Tensor scaled = encoder.allocate(DType::kF32, query);
  map(encoder, scaled, {kMul, attention.query, attention.scale});
  Tensor scores = *multiply_matrices(encoder, DType::kF32, *scaled.reshaped({batches, rows, query[3]}),
                                     matrices(attention.keys).transposed(1, 2))
                       .reshaped({query[0], query[1], query[2], values[2]});
  if (attention.mask) scores = compute(encoder, DType::kF32, {kAdd, scores, *attention.mask, {}, Scalar(1.0)});
  const Tensor weights = over_rows(encoder, DType::kF32,
                                   {.function = kRowAttend,
                                    .from = scores,
                                    .visible = attention.causal_offset.value_or(values[2]) + 1,
                                    .period = query[2]});
  return *multiply_matrices(encoder, dtype, *weights.reshaped({batches, rows, values[2]}), matrices(attention.values))
              .reshaped({query[0], query[1], query[2], values[3]});
}

double scale_of(const Call& call, int argument) {
  return call.real_or(argument, 1 / std::sqrt(static_cast<double>(call.tensor(0).sizes[3])));
}

void sdpa(Encoder& encoder, const Call& call) {
  Attention attention{{}, call.tensor(0), call.tensor(1), call.tensor(2), {}, scale_of(call, 4)};
  if (call.has(3)) attention.mask = call.tensor(3);
  call.output_value().tensor = attend(encoder, call.output().dtype, attention);
}

void append(Encoder& encoder, const Tensor& value, const Tensor& cache, int64_t start) {
  const bool fits = value.rank() == 4 && cache.rank() == 4 && value.sizes[0] == cache.sizes[0] &&
                    value.sizes.slice(2, 4) == cache.sizes.slice(2, 4) && start >= 0 &&
                    start <= cache.sizes[1] - value.sizes[1];
  require(fits, "shape {} with 'start_pos' at {} does not fit a cache of shape {}", value.sizes, start, cache.sizes);
  assign(encoder, cache.narrowed(1, start, value.sizes[1]), value);
}

void update_cache(Encoder& encoder, const Call& call) {
  append(encoder, call.tensor(0), call.tensor(1), call.integer(2));
  assign(encoder, make_output(encoder, call), 0.0);
}

// These tensors are [batch, positions, heads, features].
template <bool kUpdatesCache>
void llama_sdpa(Encoder& encoder, const Call& call) {
  constexpr int kKeys = kUpdatesCache ? 3 : 1;
  constexpr int kMask = kUpdatesCache ? 7 : 4;
  const int64_t start = call.integer(kKeys + 2);
  if (kUpdatesCache) {
    for (const int i : {1, 2}) append(encoder, call.tensor(i), call.tensor(i + 2), start);
  }
  const int64_t key_count = call.has(kMask) ? call.tensor(kMask).sizes[1] : start + call.tensor(0).sizes[1];
  const auto seen = [&](int i) { return encoder.resident(call.tensor(i)).narrowed(1, 0, key_count).transposed(1, 2); };
  Attention attention{{}, call.tensor(0).transposed(1, 2), seen(kKeys), seen(kKeys + 1), {}, scale_of(call, kMask + 3)};
  if (call.has(kMask)) attention.mask = call.tensor(kMask);
  if (call.flag(kMask + 2)) attention.causal_offset = start;
  call.output_value().tensor = attend(encoder, call.output().dtype, attention).transposed(1, 2);
}

void rotate(Encoder& encoder, const Call& call) {
  const Tensor out = make_output(encoder, call);
  const Rotation r(call, encoder.resident(call.tensor(0)), dense_reals(encoder, call.tensor(1)),
                   dense_reals(encoder, call.tensor(sine_argument(call))), out);
  const Tensor turned = encoder.allocate(DType::kF32, r.to.sizes);
  map(encoder, turned, {kMulMul, r.partner, r.sin, counter(encoder, r.to.rank(), r.pair_dim, 2, -1, 2)});
  map(encoder, r.to, {kMulAdd, r.from, r.cos, turned});
  assign(encoder, r.rest_to, r.rest_from);
}

}  // namespace

void add_attention_forms(FormTable& table) {
  table.insert({
      {"et_vk::sdpa", sdpa},
      {"llama::update_cache.out", update_cache},
      {"llama::custom_sdpa.out", llama_sdpa<false>},
      {"llama::sdpa_with_kv_cache.out", llama_sdpa<true>},
      {"et_vk::rotate_pairs", rotate},
      {"et_vk::rotate_halves", rotate},
      {"et_vk::rotate_interleaved", rotate},
  });
}

}  // namespace bpte::vulkan
