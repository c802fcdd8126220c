#pragma once

#include "runtime/graph/call.h"

namespace bpte {

// A rotary embedding as views of equal sizes: to = from * cos + partner * sin * sign. `partner` is the other element
// of each pair, and the sign is -1 for the first of a pair, along `pair_dim`, and 1 for the second.
struct Rotation {
  // For a node of et_vk::rotate_pairs, rotate_halves or rotate_interleaved. The tensors stand for its arguments and
  // its result; an interleaved table must be contiguous, and is given twice. Throws unless all fits.
  Rotation(const Call& call, const Tensor& input, Tensor cos_table, Tensor sin_table, const Tensor& output);

  Tensor to, from, partner, cos, sin;
  int pair_dim;
  // The channels that the tables do not reach, which are copied.
  Tensor rest_to, rest_from;
};

// The argument that holds the sines.
int sine_argument(const Call& call);

}  // namespace bpte
