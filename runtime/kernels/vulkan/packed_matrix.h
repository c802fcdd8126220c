#pragma once

#include "runtime/graph/call.h"

namespace bpte {

// How a row of weights is stored. A nibble holds its value plus 8.
enum class Packing : uint8_t { kInt8, kLowNibbleFirst, kHighNibbleFirst };

// Quantised weights with a scale for each group of columns in each row.
struct PackedMatrix {
  // From arguments 1 to 4 of et_vk::packed_linear or et_vk::packed_embedding. A row holds at least `columns` values,
  // or all that fit if that is negative. Throws unless all fits.
  PackedMatrix(const Call& call, int64_t columns);

  void decode(int64_t row, float* out) const;

  Tensor bytes;
  // [rows, groups].
  Tensor scales;
  Packing packing;
  int64_t columns;
  int64_t group_size;
};

}  // namespace bpte
