#pragma once

#include "runtime/core/tensor.h"

namespace bpte {

// out[batch, m, n] = a[batch, m, k] b[batch, k, n], in any dtype and strides, in the widest type of its kind.
void multiply_plain(const Tensor& out, const Tensor& a, const Tensor& b);

// The same in f32, vectorised and threaded.
void multiply_tuned(const Tensor& out, const Tensor& a, const Tensor& b);

}  // namespace bpte
