#include <cstring>

#include "runtime/core/copy.h"
#include "runtime/kernels/indexing/indices.h"
#include "runtime/kernels/pointwise/division.h"
#include "runtime/kernels/pointwise/driver.h"

// gather and scatter, whose arguments start (self, dim, index).
namespace bpte {
namespace {

void check_index(const Call& call) {
  const Tensor self = at_least_1d(call.tensor(0));
  const Tensor index = at_least_1d(call.tensor(2));
  const int dim = call.dim(1, self.rank());
  require_integers(index, "index");
  if (index.numel() == 0) return;
  const bool has_source = call.value(3).is_tensor();
  const Tensor source = has_source ? at_least_1d(call.tensor(3)) : index;
  bool fits = index.rank() == self.rank() && index.rank() == source.rank();
  for (int d = 0; fits && d < index.rank(); ++d) {
    fits = (d == dim || index.sizes[d] <= self.sizes[d]) && index.sizes[d] <= source.sizes[d];
  }
  require(fits, "argument 'index' has shape {}, which does not fit the other tensors", index.sizes);
}

// For each element of the index, calls visit(offset in `picked`, offset in `aligned`): the first with the index's
// value as its coordinate along dim, the second at the index's own coordinates.
template <class Visit>
void for_each_pick(const Call& call, const Tensor& picked_tensor, const Tensor& aligned_tensor, const Visit& visit) {
  const Tensor index = at_least_1d(call.tensor(2));
  if (index.numel() == 0) return;
  Tensor picked = at_least_1d(picked_tensor);
  const Tensor aligned = at_least_1d(aligned_tensor);
  const int dim = call.dim(1, picked.rank());
  const int64_t picked_stride = std::exchange(picked.strides[dim], 0);
  const Input<int64_t> positions(index);
  Dims rows = index.sizes;
  const int64_t length = std::exchange(rows.back(), 1);
  Dims at = Dims::filled(index.rank(), 0);
  const int64_t* position = positions.data();
  do {
    const int64_t picked_row = picked.offset_of(at);
    const int64_t aligned_row = aligned.offset_of(at);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t chosen = checked_index(*position++, picked.sizes[dim], "index");
      visit(picked_row + i * picked.strides.back() + chosen * picked_stride, aligned_row + i * aligned.strides.back());
    }
  } while (advance(at, rows));
}

// Moves whole elements between the picked and the aligned tensor, which have one dtype.
template <bool kToPicked>
void move_elements(const Call& call, const Tensor& picked, const Tensor& aligned) {
  const auto move = [&]<size_t kSize>() {
    const auto size = static_cast<int64_t>(kSize != 0 ? kSize : size_of(picked.dtype));
    for_each_pick(call, picked, aligned, [&](int64_t p, int64_t a) {
      std::byte* in_picked = picked.data + p * size;
      std::byte* in_aligned = aligned.data + a * size;
      std::memmove(kToPicked ? in_picked : in_aligned, kToPicked ? in_aligned : in_picked, static_cast<size_t>(size));
    });
  };
  size_of(picked.dtype) == 4 ? move.template operator()<4>() : move.template operator()<0>();
}

void gather_shape(const Call& call) {
  check_index(call);
  require(call.tensor(0).dtype == call.output().dtype, "'self' is {} and the result {}", call.tensor(0).dtype,
          call.output().dtype);
  call.resize(call.tensor(2).sizes);
}

void scatter_shape(const Call& call) {
  check_index(call);
  shape_like_input(call);
}

// Calls body(source) with argument 3, a tensor or a number, as a tensor of `dtype`.
template <class Body>
void with_source(const Call& call, DType dtype, const Body& body) {
  if (call.value(3).is_tensor()) {
    return body(Staged(call.tensor(3), dtype, call.tensor(3).memory_order(), Staged::Use::kRead).tensor());
  }
  alignas(16) std::array<std::byte, 16> number{};
  const Tensor source = Tensor::contiguous(dtype, {}, number.data());
  store_scalar(source, call.scalar(3));
  body(source.expanded(call.tensor(2).sizes));
}

void scatter(const Call& call) {
  copy(call.output(), call.tensor(0));
  with_source(call, call.output().dtype,
              [&](const Tensor& source) { move_elements<true>(call, call.output(), source); });
}

enum class Combine : uint8_t { kAdd, kMean, kMultiply, kMax, kMin };

Combine combine_of(const Call& call) {
  const std::string_view name = call.input_count() > 4 ? call.text(4) : "add";
  if (name == "add" || name == "sum") return Combine::kAdd;
  if (name == "multiply" || name == "prod") return Combine::kMultiply;
  if (name == "mean") return Combine::kMean;
  require(name == "amax" || name == "amin", "argument 'reduce' is '{}', which is unknown", name);
  require_not_complex(call.output());
  return name == "amax" ? Combine::kMax : Combine::kMin;
}

template <class T>
T combined(Combine combine, T a, T b) {
  if constexpr (!kIsComplex<T>) {
    if (combine >= Combine::kMax) return combine == Combine::kMax ? maximum(a, b) : minimum(a, b);
  }
  return combine == Combine::kMultiply ? a * b : a + b;
}

void scatter_reduce(const Call& call) {
  const Combine combine = combine_of(call);
  const bool include_self = call.input_count() < 6 || call.flag(5);
  with_any_type(call.output().dtype, [&]<class T>() {
    const Output<T> out(call.output());
    copy(out.tensor(), call.tensor(0));
    const ScratchArray<int64_t> counts(call.output().numel());
    std::ranges::fill(counts, include_self);
    with_source(call, kDTypeOf<T>, [&](const Tensor& source) {
      for_each_pick(call, out.tensor(), source, [&](int64_t to, int64_t from) {
        const T value = source.as<T>()[from];
        out[to] = counts[to]++ == 0 ? value : combined(combine, out[to], value);
      });
    });
    for (int64_t i = 0; combine == Combine::kMean && i < call.output().numel(); ++i) {
      const int64_t count = std::max<int64_t>(counts[i], 1);
      if constexpr (std::is_integral_v<T>) {
        out[i] = floored_quotient(out[i], count);
      } else {
        out[i] /= static_cast<double>(count);
      }
    }
  });
}

}  // namespace

void add_scatter_operators(OperatorTable& table) {
  constexpr std::string_view kFromTensor = "Tensor self, int dim, Tensor index, Tensor src -> Tensor";
  table.insert(
      table.end(),
      {
          {"aten::gather.out", "Tensor self, int dim, Tensor index, bool sparse_grad -> Tensor", gather_shape,
           [](const Call& call) { move_elements<false>(call, call.tensor(0), call.output()); }},
          {"aten::scatter.src_out", kFromTensor, scatter_shape, scatter},
          {"aten::scatter.value_out", "Tensor self, int dim, Tensor index, Scalar value -> Tensor", scatter_shape,
           scatter},
          {"aten::scatter_add.out", kFromTensor, scatter_shape, scatter_reduce},
          not_in_stock({"aten::scatter.reduce_out",
                        "Tensor self, int dim, Tensor index, Tensor src, str reduce -> Tensor", scatter_shape,
                        scatter_reduce}),
          not_in_stock({"aten::scatter.value_reduce_out",
                        "Tensor self, int dim, Tensor index, Scalar value, str reduce -> Tensor", scatter_shape,
                        scatter_reduce}),
          not_in_stock({"aten::scatter_reduce.two_out",
                        "Tensor self, int dim, Tensor index, Tensor src, str reduce, bool include_self -> Tensor",
                        scatter_shape, scatter_reduce}),
      });
}

}  // namespace bpte
