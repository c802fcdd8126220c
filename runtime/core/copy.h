#pragma once

#include "runtime/core/scalar.h"
#include "runtime/core/tensor.h"

namespace bpte {

// Copies by logical index, whatever the layouts, converting the dtype and broadcasting `from`. The two must be the
// same view or not overlap. Tiled and threaded.
void copy(const Tensor& to, const Tensor& from);

// The same, one element at a time.
void plain_copy(const Tensor& to, const Tensor& from);

void fill(const Tensor& to, const Scalar& value);

// Sets the element at `to.data`.
void store_scalar(const Tensor& to, const Scalar& value);

// The element at `tensor.data`; of a complex one, the real part.
Scalar first_element(const Tensor& tensor);

}  // namespace bpte
