#pragma once

#include <optional>

#include "runtime/core/tensor.h"

namespace bpte {

// softmax(scale * q k^T + mask) v. All four tensors are [batch, heads, positions, features], with any strides.
// Query head h uses key head h / (query heads / key heads).
struct Attention {
  Tensor out;
  Tensor query;
  Tensor keys;
  Tensor values;
  // Added to the scores: [query positions, key positions].
  std::optional<Tensor> mask;
  double scale;
  // If set, query i sees only the keys up to i + *causal_offset.
  std::optional<int64_t> causal_offset;
};

// One row of scores at a time, in f64. A query that sees no key gives zeros.
void attend_plain(const Attention& attention);

// In f32, over blocks of keys with a running softmax, so that memory does not grow with their number.
void attend_blocked(const Attention& attention);

}  // namespace bpte
