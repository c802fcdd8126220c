#include <algorithm>
#include <limits>

#include "runtime/kernels/layout/moving.h"
#include "runtime/kernels/staging.h"

// Operators whose result is argument 0 seen another way. A rewrite can leave them as views; otherwise they copy.
namespace bpte {
namespace {

using View = Tensor (*)(const Call&);

Tensor whole(const Call& call) { return call.tensor(0); }

Tensor permute(const Call& call) {
  const Tensor& self = call.tensor(0);
  Dims order = call.integers(1);
  for (int64_t& dim : order) dim = wrap_dim(dim, self.rank());
  require(is_permutation(order, self.rank()), "{} is not an order of {} dimensions", order, self.rank());
  return self.permuted(order);
}

Tensor transpose(const Call& call) {
  const Tensor& self = call.tensor(0);
  return self.transposed(call.dim(1, self.rank()), call.dim(2, self.rank()));
}

Tensor transpose_matrix(const Call& call) {
  const Tensor& self = call.tensor(0);
  require(self.rank() <= 2, "shape {} has more than 2 dimensions", self.sizes);
  return self.rank() == 2 ? self.transposed(0, 1) : self;
}

Tensor slice(const Call& call) {
  return sliced(call.tensor(0), call.integer(1), call.integer_or(2, 0),
                call.integer_or(3, std::numeric_limits<int64_t>::max()), call.integer(4));
}

Tensor narrow(const Call& call) {
  const Tensor& self = call.tensor(0);
  const int dim = call.dim(1, self.rank());
  const int64_t size = self.rank() > 0 ? self.sizes[dim] : -1;
  const int64_t start = call.integer(2) < 0 ? call.integer(2) + size : call.integer(2);
  const int64_t length = call.integer(3);
  require(start >= 0 && start <= size && length >= 0 && length <= size - start,
          "start {} and length {} do not fit dim {} of shape {}", call.integer(2), length, dim, self.sizes);
  return self.narrowed(dim, start, length);
}

Tensor select(const Call& call) { return select_index(call.tensor(0), call.integer(1), call.integer(2)); }

Tensor squeeze(const Call& call) {
  Tensor result = call.tensor(0);
  const int rank = result.rank();
  Dims dims = call.value(1).kind == Value::Kind::kList ? call.integers(1) : Dims{call.integer(1)};
  for (int64_t& dim : dims) dim = wrap_dim(dim, rank);
  for (int d = rank - 1; d >= 0; --d) {
    if (result.sizes[d] == 1 && std::ranges::count(dims, d) != 0) result = result.selected(d, 0);
  }
  return result;
}

Tensor unsqueeze(const Call& call) { return call.tensor(0).unsqueezed(call.dim(1, call.tensor(0).rank() + 1)); }

Tensor expand(const Call& call) {
  const Tensor& self = call.tensor(0);
  Dims sizes = call.integers(1);
  const int added = sizes.size() - self.rank();
  for (int d = std::max(added, 0); d < sizes.size(); ++d) {
    if (sizes[d] == -1) sizes[d] = self.sizes[d - added];
  }
  checked_byte_count(self.dtype, sizes);
  return self.expanded(sizes);
}

Tensor flip(const Call& call) {
  Tensor result = call.tensor(0);
  for (const int64_t given : call.integers(1)) {
    const int dim = wrap_dim(given, result.rank());
    if (result.rank() > 0) result = result.narrowed(dim, result.sizes[dim] - 1, result.sizes[dim], -1);
  }
  return result;
}

Tensor diagonal(const Call& call) {
  return diagonal_of(call.tensor(0), call.integer(1), call.integer(2), call.integer(3));
}

Tensor unfold(const Call& call) {
  const Tensor& given = call.tensor(0);
  const int dim = call.dim(1, given.rank());
  const Tensor self = given.rank() > 0 ? given : given.unsqueezed(0);
  const int64_t size = call.integer(2);
  const int64_t step = call.integer(3);
  require(size >= 0 && size <= self.sizes[dim] && step > 0,
          "windows of {} by steps of {} do not fit dim {} of shape {}", size, step, dim, given.sizes);
  Tensor result = self.narrowed(dim, 0, (self.sizes[dim] - size) / step + 1, step);
  result.sizes.push_back(size);
  result.strides.push_back(self.strides[dim]);
  return given.rank() > 0 ? result : result.selected(0, 0);
}

Tensor as_real(const Call& call) {
  if (!is_complex(call.tensor(0).dtype)) reject_dtype(call.tensor(0).dtype);
  return call.tensor(0).as_real_pairs();
}

template <View kView>
Operator viewing(std::string_view name, std::string_view signature) {
  Operator row = moving(
      name, signature, [](const Call& call) { call.resize(kView(call).sizes); },
      [](const Call& call, Copier copier) { copier(call.output(), kView(call)); },
      kView == whole ? unsigned{kKeepsLayout} : 0U);
  row.view = [](const Call& call) -> std::optional<Tensor> {
    const Tensor view = kView(call);
    return view.dtype == call.output().dtype ? std::optional(view) : std::nullopt;
  };
  return row;
}

Dims sizes_after_reshape(const Call& call) {
  Dims sizes = call.integers(1);
  const Tensor& self = call.tensor(0);
  auto* const inferred = std::ranges::find(sizes, -1);
  if (inferred != sizes.end()) {
    *inferred = 1;
    checked_byte_count(self.dtype, sizes);
    // With no elements any size would do, so the declared one stands.
    const int64_t declared = call.output().rank() == sizes.size() ? call.output().sizes[inferred - sizes.begin()] : 0;
    *inferred = sizes.product() != 0 ? self.numel() / sizes.product() : declared;
  }
  require(checked_byte_count(self.dtype, sizes) == self.byte_count(), "shape {} cannot be viewed as {}", self.sizes,
          call.integers(1));
  return sizes;
}

std::optional<Tensor> reshape_view(const Call& call) {
  if (call.tensor(0).dtype != call.output().dtype) return std::nullopt;
  return call.tensor(0).reshaped(sizes_after_reshape(call));
}

void reshape(const Call& call, Copier copier) {
  const Tensor& self = call.tensor(0);
  const Tensor& out = call.output();
  const Staged dense(out, out.dtype, Dims::iota(out.rank()), Staged::Use::kWrite);
  copier(Tensor::contiguous(out.dtype, self.sizes, dense.tensor().data), self);
}

void as_strided_shape(const Call& call) {
  const Dims sizes = call.integers(1);
  const Dims strides = call.integers(2);
  require(sizes.size() == strides.size(), "sizes {} and strides {} differ in length", sizes, strides);
  call.resize(sizes);
  if (sizes.product() == 0) return;
  auto last = static_cast<double>(call.integer_or(3, 0));
  for (int d = 0; d < sizes.size(); ++d) last += static_cast<double>(sizes[d] - 1) * static_cast<double>(strides[d]);
  require(call.integer_or(3, 0) >= 0 && std::ranges::all_of(strides, [](int64_t stride) { return stride >= 0; }) &&
              last < static_cast<double>(call.tensor(0).numel()),
          "sizes {}, strides {} and offset {} reach outside the {} elements of 'self'", sizes, strides,
          call.integer_or(3, 0), call.tensor(0).numel());
}

void as_strided(const Call& call, Copier copier) {
  const Tensor& self = call.tensor(0);
  const Dims order = call.value(0).order.size() == self.rank() ? call.value(0).order : Dims::iota(self.rank());
  const Staged storage(self, self.dtype, order, Staged::Use::kRead);
  const Tensor view{self.dtype, call.integers(1), call.integers(2), storage.tensor().data};
  copier(call.output(), view.shifted(call.integer_or(3, 0)));
}

void as_complex_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  if (!is_complex(call.output().dtype)) reject_dtype(call.output().dtype);
  require(self.rank() > 0 && self.sizes.back() == 2, "shape {} does not end in 2", self.sizes);
  call.resize(self.sizes.slice(0, self.rank() - 1));
}

}  // namespace

void add_view_operators(OperatorTable& table) {
  constexpr std::string_view kSelf = "Tensor self -> Tensor";
  constexpr std::string_view kOrdering = "Tensor self, bool non_blocking, int[]? dim_order -> Tensor";
  Operator view_copy = moving(
      "aten::view_copy.out", "Tensor self, int[] size -> Tensor",
      [](const Call& call) { call.resize(sizes_after_reshape(call)); }, reshape);
  view_copy.view = reshape_view;
  Operator alias = viewing<whole>("bpte::alias", "Tensor self -> view");
  alias.traits = kInternal;

  table.insert(
      table.end(),
      {
          view_copy,
          alias,
          {.name = "executorch_prim::et_view.default",
           .signature = "Tensor self, int[] size -> view",
           .view = reshape_view},
          viewing<whole>("aten::alias_copy.out", kSelf),
          viewing<whole>("aten::detach_copy.out", kSelf),
          viewing<whole>("aten::lift_fresh_copy.out", kSelf),
          viewing<whole>("aten::clone.out", "Tensor self, int? memory_format -> Tensor"),
          viewing<whole>("aten::_to_copy.out", "Tensor self, bool non_blocking, int? memory_format -> Tensor"),
          viewing<whole>("dim_order_ops::_to_dim_order_copy.out", kOrdering),
          viewing<whole>("dim_order_ops::_clone_dim_order.out", kOrdering),
          viewing<whole>("et_copy::_h2d_copy.out", kSelf),
          viewing<whole>("et_copy::_d2h_copy.out", kSelf),
          viewing<permute>("aten::permute_copy.out", "Tensor self, int[] dims -> Tensor"),
          viewing<transpose>("aten::transpose_copy.int_out", "Tensor self, int dim0, int dim1 -> Tensor"),
          viewing<transpose_matrix>("aten::t_copy.out", kSelf),
          viewing<slice>("aten::slice_copy.Tensor_out",
                         "Tensor self, int dim, int? start, int? end, int step -> Tensor"),
          viewing<narrow>("aten::narrow_copy.out", "Tensor self, int dim, int start, int length -> Tensor"),
          viewing<select>("aten::select_copy.int_out", "Tensor self, int dim, int index -> Tensor"),
          viewing<squeeze>("aten::squeeze_copy.dim_out", "Tensor self, int dim -> Tensor"),
          viewing<squeeze>("aten::squeeze_copy.dims_out", "Tensor self, int[] dim -> Tensor"),
          viewing<unsqueeze>("aten::unsqueeze_copy.out", "Tensor self, int dim -> Tensor"),
          viewing<expand>("aten::expand_copy.out", "Tensor self, int[] size, bool implicit -> Tensor"),
          viewing<flip>("aten::flip.out", "Tensor self, int[] dims -> Tensor"),
          viewing<diagonal>("aten::diagonal_copy.out", "Tensor self, int offset, int dim1, int dim2 -> Tensor"),
          viewing<unfold>("aten::unfold_copy.out", "Tensor self, int dimension, int size, int step -> Tensor"),
          viewing<as_real>("aten::view_as_real_copy.out", kSelf),
          moving(
              "aten::view_as_complex_copy.out", kSelf, as_complex_shape,
              [](const Call& call, Copier copier) { copier(call.output().as_real_pairs(), call.tensor(0)); },
              kNotInStock),
          moving("aten::as_strided_copy.out", "Tensor self, int[] size, int[] stride, int? storage_offset -> Tensor",
                 as_strided_shape, as_strided, kReadsMemory),
      });
}

}  // namespace bpte
