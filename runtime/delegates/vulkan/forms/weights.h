#pragma once

#include <optional>

#include "runtime/delegates/vulkan/forms/map.h"

namespace bpte::vulkan {

// The right-hand side of a product. Each tensor starts with the dimensions [groups, columns].
struct Weights {
  // Then [kernel height, kernel width, depth]; for nibbles, the last counts bytes.
  Tensor values;
  // Makes int8 and nibbles real. Then [scales], each for `scale_span` summed positions.
  std::optional<Tensor> scales;
  std::optional<Tensor> bias;
  int64_t scale_span = 0;
  // kWeightsLowNibbleFirst or kWeightsHighNibbleFirst, if it holds nibbles.
  std::optional<int> nibbles;

  Weights columns(int64_t first, int64_t count) const;
};

// Weights as ProductParameters describes them.
struct PackedWeights {
  // Works out the layout for a depth that is padded to `depth`.
  PackedWeights(const Weights& weights, int64_t depth, bool allow_narrow);

  // Once for constants, and otherwise by dispatches.
  Tensor pack(Encoder& encoder, const Weights& weights) const;

  int format;
  int64_t depth;
  int64_t first_value_row;
  // [groups, rows, columns padded to a quad].
  Dims sizes;
};

}  // namespace bpte::vulkan
