#pragma once

#include "runtime/kernels/families.h"

// Operators that only move elements. Each is written once, over a copy routine: plain_copy gives its reference form
// and copy its tuned one.
namespace bpte {

using Copier = void (*)(const Tensor& to, const Tensor& from);

Operator moving(std::string_view name, std::string_view signature, Kernel shape, void (*kernel)(const Call&, Copier),
                unsigned traits = 0);

// Dimension `dim` of `self` from `start` to `end` by `step`, with Python's rules for negative and excess bounds.
Tensor sliced(const Tensor& self, int64_t dim, int64_t start, int64_t end, int64_t step);
// Throws for an index out of range.
Tensor select_index(const Tensor& self, int64_t dim, int64_t index);
Tensor diagonal_of(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2);

}  // namespace bpte
