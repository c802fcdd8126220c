#include <array>
#include <cmath>

#include "runtime/core/copy.h"
#include "runtime/kernels/indexing/indices.h"
#include "runtime/kernels/llm/attention.h"
#include "runtime/kernels/quantized/affine.h"

// The llama:: attention and cache operators. Their tensors are [batch, positions, heads, features].
namespace bpte {
namespace {

// The part of `cache` that `value` goes to.
Tensor cache_rows(const Tensor& value, const Tensor& cache, int64_t start, int64_t count) {
  require(value.rank() == 4 && cache.rank() == 4 && value.sizes[0] == cache.sizes[0] &&
              value.sizes.slice(2, 4) == cache.sizes.slice(2, 4),
          "shape {} does not fit a cache of shape {}", value.sizes, cache.sizes);
  require(start >= 0 && start <= cache.sizes[1] - count,
          "argument 'start_pos' is {}, and {} more positions do not fit a cache of {}", start, count, cache.sizes[1]);
  return cache.narrowed(1, start, count);
}

int64_t positions_of(const Tensor& value) { return value.rank() == 4 ? value.sizes[1] : 0; }

void append(const Tensor& value, const Tensor& cache, int64_t start) {
  copy(cache_rows(value, cache, start, positions_of(value)), value);
}

void update_at_indices(const Call& call) {
  const Tensor& value = call.tensor(0);
  const Tensor& cache = call.tensor(1);
  cache_rows(value, cache, 0, 0);
  require_integers(call.tensor(3), "indices");
  const Input<int64_t> indices(call.tensor(3).expanded(value.sizes.slice(0, 2)));
  for (int64_t batch = 0, i = 0; batch < value.sizes[0]; ++batch) {
    for (int64_t position = 0; position < value.sizes[1]; ++position, ++i) {
      copy(cache.selected(0, batch).selected(0, checked_index(indices[i], cache.sizes[1], "indices")),
           value.selected(0, batch).selected(0, position));
    }
  }
}

enum class Form : uint8_t { kPlain, kWithCache, kQuantized };

constexpr int kFirstZeroPoints = 8;
constexpr int kHeadsFirst = 14;

Tensor heads_first(const Call& call, Form form, const Tensor& tensor) {
  require(tensor.rank() == 4, "shape {} is not 4-d", tensor.sizes);
  return form == Form::kQuantized && call.flag(kHeadsFirst) ? tensor : tensor.transposed(1, 2);
}

Attention attention_of(const Call& call, Form form) {
  const bool cached = form == Form::kWithCache;
  const int64_t start = call.integer(cached ? 5 : 3);
  // The mask, the dropout, is_causal and the scale.
  const int options = cached ? 7 : 4;
  const auto operand = [&](int i) { return heads_first(call, form, call.tensor(i)); };
  Attention attention{heads_first(call, form, call.output()), operand(0), operand(cached ? 3 : 1),
                      operand(cached ? 4 : 2)};
  const Dims& query = attention.query.sizes;
  const Dims& keys = attention.keys.sizes;
  require(keys == attention.values.sizes && keys[0] == query[0] && keys[3] == query[3] && keys[1] > 0 &&
              query[1] % keys[1] == 0,
          "queries {}, keys {} and values {} do not fit together", query, keys, attention.values.sizes);
  require(call.real(options + 1) == 0, "dropout is {}, and attention runs without", call.real(options + 1));
  attention.scale = call.real_or(options + 3, 1 / std::sqrt(static_cast<double>(query[3])));
  if (call.flag(options + 2)) attention.causal_offset = start;

  // A mask says which keys count. Without one, only those that have been written do.
  int64_t key_count = start + query[2];
  if (call.has(options)) {
    const Tensor& mask = call.tensor(options);
    require(mask.rank() == 2 && is_floating(mask.dtype), "the mask is {} {}, not a real matrix", mask.dtype,
            mask.sizes);
    key_count = mask.sizes[1];
    attention.mask = mask.expanded({query[2], key_count});
  }
  require((start >= 0 || attention.mask) && key_count >= 0 && key_count <= keys[2],
          "with 'start_pos' at {}, {} keys are needed and there are {}", start, key_count, keys[2]);
  attention.keys = attention.keys.narrowed(2, 0, key_count);
  attention.values = attention.values.narrowed(2, 0, key_count);
  return attention;
}

template <Form kForm, bool kTuned>
void attend(const Call& call) {
  Attention attention = attention_of(call, kForm);
  for (int i = 1; kForm == Form::kWithCache && i <= 2; ++i) append(call.tensor(i), call.tensor(i + 2), call.integer(5));
  // Each int8 operand has a scale and a zero point for every head at every position.
  std::array<std::optional<ScratchArray<float>>, 3> dequantized;
  const std::array operands{&attention.query, &attention.keys, &attention.values};
  for (int i = 0; kForm == Form::kQuantized && i < 3; ++i) {
    Tensor& operand = *operands[i];
    if (!is_integral(operand.dtype)) continue;
    const auto parameter = [&](int argument) {
      require(call.has(argument), "a quantised operand lacks its scales or zero points");
      const Tensor all = heads_first(call, kForm, call.tensor(argument));
      return all.narrowed(2, 0, std::min(all.sizes[2], operand.sizes[2]));
    };
    const std::array stored{operand, parameter(kFirstZeroPoints + 2 * i + 1), parameter(kFirstZeroPoints + 2 * i)};
    operand = Tensor::contiguous(DType::kF32, operand.sizes, dequantized[i].emplace(operand.numel()).data());
    map_elements(kDequantizeMath, DType::kF32, operand, stored, kTuned);
  }
  kTuned ? attend_blocked(attention) : attend_plain(attention);
}

template <Form kForm>
Operator attention_row(std::string_view name, std::string_view signature) {
  const auto shape = [](const Call& call) {
    require_floating(call.output());
    shape_like_input(call);
    attention_of(call, kForm);
  };
  return {name, signature, shape, attend<kForm, false>,
          planless(attend<kForm, true>, [](const Call& call) { return fits_f32(call.output().dtype); })};
}

}  // namespace

void add_attention_operators(OperatorTable& table) {
  table.insert(table.end(),
               {
                   // The updates' own result is a placeholder that is never written.
                   {"llama::update_cache.out", "Tensor value, Tensor! cache, int start_pos -> Tensor", nullptr,
                    [](const Call& call) { append(call.tensor(0), call.tensor(1), call.integer(2)); }},
                   {"llama::update_cache_with_indices.out",
                    "Tensor value, Tensor! cache, int start_pos, Tensor indices -> Tensor", nullptr, update_at_indices},
                   attention_row<Form::kPlain>(
                       "llama::custom_sdpa.out",
                       "Tensor query, Tensor key, Tensor value, int start_pos, Tensor? attn_mask, float dropout, "
                       "bool is_causal, float? scale -> Tensor"),
                   attention_row<Form::kWithCache>(
                       "llama::sdpa_with_kv_cache.out",
                       "Tensor query, Tensor key, Tensor value, Tensor! key_cache, Tensor! value_cache, "
                       "int start_pos, int seq_len, Tensor? attn_mask, float dropout, bool is_causal, "
                       "float? scale -> Tensor"),
                   attention_row<Form::kQuantized>(
                       "llama::custom_quantized_sdpa.out",
                       "Tensor query, Tensor key, Tensor value, int start_pos, Tensor? attn_mask, float dropout, "
                       "bool is_causal, float? scale, Tensor? q_zero_points, Tensor? q_scales, "
                       "Tensor? k_zero_points, Tensor? k_scales, Tensor? v_zero_points, Tensor? v_scales, "
                       "bool is_seq_at_dim_2 -> Tensor"),
               });
}

}  // namespace bpte
