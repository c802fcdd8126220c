#pragma once

#include <limits>

#include "runtime/graph/call.h"

namespace bpte {

// The clamp that ends a fused convolution or matrix product. It is in the last two arguments of those operators.
struct Epilogue {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
  bool clamps = false;

  explicit Epilogue(const Call& call);

  // Clamps in place, for kernels that cannot do so as they go.
  void apply(const Tensor& out, bool tuned) const;
};

}  // namespace bpte
