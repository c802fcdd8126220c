#include <algorithm>
#include <limits>

#include "runtime/core/copy.h"
#include "runtime/kernels/layout/moving.h"
#include "runtime/kernels/staging.h"

// Operators that join, split, tile or overwrite parts of tensors.
namespace bpte {
namespace {

// PyTorch lets a tensor of shape [0] join tensors of any shape.
bool is_skipped(const Tensor& part) { return part.rank() == 1 && part.sizes[0] == 0; }

void cat_shape(const Call& call) {
  require(call.list_size(0) > 0, "argument 'tensors' is empty");
  std::optional<Dims> sizes;
  for (int k = 0; k < call.list_size(0); ++k) {
    const Tensor& part = call.item(0, k).tensor;
    if (is_skipped(part)) continue;
    require(part.rank() > 0, "tensor {} is 0-d", k);
    const int dim = call.dim(1, part.rank());
    Dims grown = part.sizes;
    if (sizes) {
      grown[dim] = (*sizes)[dim];
      require(grown == *sizes, "tensor {} has shape {}, which does not join {} along dim {}", k, part.sizes, *sizes,
              dim);
      grown[dim] += part.sizes[dim];
    }
    sizes = grown;
  }
  call.resize(sizes.value_or(Dims{0}));
}

void cat(const Call& call, Copier copier) {
  const int dim = call.dim(1, call.output().rank());
  int64_t at = 0;
  for (int k = 0; k < call.list_size(0); ++k) {
    const Tensor& part = call.item(0, k).tensor;
    if (is_skipped(part)) continue;
    copier(call.output().narrowed(dim, at, part.sizes[dim]), part);
    at += part.sizes[dim];
  }
}

void stack_shape(const Call& call) {
  require(call.list_size(0) > 0, "argument 'tensors' is empty");
  Dims sizes = call.item(0, 0).tensor.sizes;
  for (int k = 1; k < call.list_size(0); ++k) {
    require(call.item(0, k).tensor.sizes == sizes, "tensor {} has shape {}, not {}", k, call.item(0, k).tensor.sizes,
            sizes);
  }
  sizes.insert(call.dim(1, sizes.size() + 1), call.list_size(0));
  call.resize(sizes);
}

void stack(const Call& call, Copier copier) {
  const int dim = call.dim(1, call.output().rank());
  for (int k = 0; k < call.list_size(0); ++k) copier(call.output().selected(dim, k), call.item(0, k).tensor);
}

// Calls visit(k, part) for each result of a split or an unbind.
template <class Visit>
void for_each_part(const Call& call, const Visit& visit) {
  const Tensor& self = call.tensor(0);
  require(self.rank() > 0, "a 0-d tensor cannot be split");
  const bool unbinds = call.input_count() == 2;
  const bool listed = call.value(1).kind == Value::Kind::kList;
  const int dim = call.dim(call.input_count() - 1, self.rank());
  const int64_t size = self.sizes[dim];
  require(!listed || call.list_size(1) == call.output_count(), "there are {} sizes for {} results", call.list_size(1),
          call.output_count());
  int64_t at = 0;
  for (int k = 0; k < call.output_count(); ++k) {
    const int64_t length = unbinds  ? 1
                           : listed ? call.item(1, k).scalar.integer()
                                    : std::min(call.integer(1), size - at);
    require(length >= 0 && length <= size - at, "part {} of length {} does not fit dim {} of size {}", k, length, dim,
            size);
    visit(k, unbinds ? self.selected(dim, at) : self.narrowed(dim, at, length));
    at += length;
  }
  require(at == size, "the parts cover {} of the {} elements of dim {}", at, size, dim);
}

void split_shape(const Call& call) {
  for_each_part(call, [&](int k, const Tensor& part) { call.resize(part.sizes, k); });
}

void split(const Call& call, Copier copier) {
  for_each_part(call, [&](int k, const Tensor& part) { copier(call.output(k), part); });
}

// A copy of argument 0 in which the part that kRegion picks holds argument 1.
template <Tensor (*kRegion)(const Call&)>
Operator overwriting(std::string_view name, std::string_view signature) {
  return moving(
      name, signature,
      [](const Call& call) {
        shape_like_input(call);
        call.tensor(1).expanded(kRegion(call).sizes);
      },
      [](const Call& call, Copier copier) {
        const Tensor region = kRegion(call);
        if (region.numel() != call.output().numel()) copier(call.output(), call.tensor(0));
        copier(region, call.tensor(1));
      });
}

Tensor whole_region(const Call& call) { return call.output(); }

Tensor slice_region(const Call& call) {
  return sliced(call.output(), call.integer(2), call.integer_or(3, 0),
                call.integer_or(4, std::numeric_limits<int64_t>::max()), call.integer(5));
}

Tensor select_region(const Call& call) { return select_index(call.output(), call.integer(2), call.integer(3)); }

Tensor diagonal_region(const Call& call) {
  return diagonal_of(call.output(), call.integer(2), call.integer(3), call.integer(4));
}

// The loops of map and scan gather their rows with this.
void grow_shape(const Call& call) {
  Dims sizes = call.tensor(1).sizes;
  require(call.integer(2) >= 0, "row {} does not exist", call.integer(2));
  const Dims row = sizes;
  sizes.insert(0, call.integer(2) + 1);
  require(
      call.integer(2) == 0 || call.output().sizes.slice(std::min(1, call.output().rank()), call.output().rank()) == row,
      "row {} has shape {}, unlike the rows before it", call.integer(2), row);
  call.resize(sizes);
}

void repeat_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  Dims sizes = call.integers(1);
  const int added = sizes.size() - self.rank();
  require(added >= 0, "{} repeats are too few for shape {}", sizes.size(), self.sizes);
  checked_byte_count(self.dtype, sizes);
  for (int d = 0; d < self.rank(); ++d) {
    require(!__builtin_mul_overflow(sizes[added + d], self.sizes[d], &sizes[added + d]), "the result is too large");
  }
  call.resize(sizes);
}

// Each output dimension is seen as (repeat, size), and the input has stride 0 along the repeats.
void repeat(const Call& call, Copier copier) {
  const Tensor& out = call.output();
  Tensor self = call.tensor(0);
  while (self.rank() < out.rank()) self = self.unsqueezed(0);
  Tensor to{out.dtype, {}, {}, out.data};
  Tensor from{self.dtype, {}, {}, self.data};
  const auto add = [&](int64_t size, int64_t to_stride, int64_t from_stride) {
    if (size == 1) return;
    to.sizes.push_back(size);
    to.strides.push_back(to_stride);
    from.strides.push_back(from_stride);
  };
  for (int d = 0; d < out.rank(); ++d) {
    add(out.sizes[d] / self.sizes[d], out.strides[d] * self.sizes[d], 0);
    add(self.sizes[d], out.strides[d], self.strides[d]);
  }
  from.sizes = to.sizes;
  copier(to, from);
}

void roll_shape(const Call& call) {
  require(call.list_size(1) == std::max(call.list_size(2), 1), "there are {} shifts for {} dims", call.list_size(1),
          call.list_size(2));
  for (const int64_t dim : call.integers(2)) wrap_dim(dim, call.tensor(0).rank());
  shape_like_input(call);
}

void roll_from(int dim, const Dims& shifts, const Tensor& to, const Tensor& from, Copier copier) {
  if (dim == to.rank()) return copier(to, from);
  const int64_t size = to.sizes[dim];
  const int64_t shift = (shifts[dim] % size + size) % size;
  roll_from(dim + 1, shifts, to.narrowed(dim, shift, size - shift), from.narrowed(dim, 0, size - shift), copier);
  if (shift != 0)
    roll_from(dim + 1, shifts, to.narrowed(dim, 0, shift), from.narrowed(dim, size - shift, shift), copier);
}

void roll(const Call& call, Copier copier) {
  const Tensor& self = call.tensor(0);
  const Tensor& out = call.output();
  if (call.list_size(2) == 0) {
    const Staged from(self, self.dtype, Dims::iota(self.rank()), Staged::Use::kRead);
    const Staged to(out, out.dtype, Dims::iota(out.rank()), Staged::Use::kWrite);
    return roll_from(0, call.integers(1), *to.tensor().reshaped({out.numel()}), *from.tensor().reshaped({out.numel()}),
                     copier);
  }
  Dims shifts = Dims::filled(std::max(self.rank(), 1), 0);
  for (int k = 0; k < call.list_size(2); ++k) shifts[wrap_dim(call.integers(2)[k], self.rank())] += call.integers(1)[k];
  roll_from(0, shifts, out, self, copier);
}

template <bool kShuffle>
void pixel_shuffle_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  const int64_t factor = call.integer(1);
  const int c = sizes.size() - 3;
  const bool divides =
      c >= 0 && factor > 0 && factor < (1 << 20) &&
      (kShuffle ? sizes[c] % (factor * factor) == 0 : sizes[c + 1] % factor == 0 && sizes[c + 2] % factor == 0);
  require(divides, "factor {} does not fit shape {}", factor, sizes);
  sizes[c] = kShuffle ? sizes[c] / (factor * factor) : sizes[c] * factor * factor;
  for (const int d : {c + 1, c + 2}) sizes[d] = kShuffle ? sizes[d] * factor : sizes[d] / factor;
  call.resize(sizes);
}

// Splits `dim` into (size / inner, inner).
Tensor unflattened(Tensor tensor, int dim, int64_t inner) {
  tensor.sizes.insert(dim + 1, inner);
  tensor.strides.insert(dim + 1, tensor.strides[dim]);
  tensor.sizes[dim] /= inner;
  tensor.strides[dim] *= inner;
  return tensor;
}

template <bool kShuffle>
void pixel_shuffle(const Call& call, Copier copier) {
  const int64_t factor = call.integer(1);
  const int c = call.output().rank() - 3;
  // Both sides become [..., channel, row, row offset, column, column offset].
  const Tensor wide = unflattened(unflattened(kShuffle ? call.output() : call.tensor(0), c + 2, factor), c + 1, factor);
  Dims order = Dims::iota(c + 1);
  for (const int d : {c + 3, c + 1, c + 4, c + 2}) order.push_back(d);
  const Tensor deep =
      unflattened(unflattened(kShuffle ? call.tensor(0) : call.output(), c, factor), c, factor).permuted(order);
  copier(kShuffle ? wide : deep, kShuffle ? deep : wide);
}

void triangle_shape(const Call& call) {
  require(call.tensor(0).rank() >= 2, "shape {} is not a matrix", call.tensor(0).sizes);
  shape_like_input(call);
}

void lower_triangle(const Call& call, Copier copier) {
  const Tensor& out = call.output();
  copier(out, call.tensor(0));
  const int row_dim = out.rank() - 2;
  const int64_t columns = out.sizes.back();
  const int64_t diagonal = std::clamp(call.integer(1), -out.sizes[row_dim], columns);
  for (int64_t row = 0; row < out.sizes[row_dim]; ++row) {
    const int64_t kept = std::clamp<int64_t>(row + diagonal + 1, 0, columns);
    fill(out.selected(row_dim, row).narrowed(row_dim, kept, columns - kept), Scalar());
  }
}

}  // namespace

void add_assembly_operators(OperatorTable& table) {
  table.insert(
      table.end(),
      {
          moving("aten::cat.out", "Tensor[] tensors, int dim -> Tensor", cat_shape, cat, kKeepsLayout),
          moving("aten::stack.out", "Tensor[] tensors, int dim -> Tensor", stack_shape, stack),
          moving("aten::split_copy.Tensor_out", "Tensor self, int split_size, int dim -> Tensor[]", split_shape, split,
                 kKeepsLayout),
          moving("aten::split_with_sizes_copy.out", "Tensor self, int[] split_sizes, int dim -> Tensor[]", split_shape,
                 split, kKeepsLayout),
          moving("aten::unbind_copy.int_out", "Tensor self, int dim -> Tensor[]", split_shape, split),
          overwriting<whole_region>("aten::copy.out", "Tensor self, Tensor src, bool non_blocking -> Tensor"),
          overwriting<slice_region>("aten::slice_scatter.out",
                                    "Tensor self, Tensor src, int dim, int? start, int? end, int step -> Tensor"),
          overwriting<select_region>("aten::select_scatter.out",
                                     "Tensor self, Tensor src, int dim, int index -> Tensor"),
          not_in_stock(overwriting<diagonal_region>(
              "aten::diagonal_scatter.out", "Tensor self, Tensor src, int offset, int dim1, int dim2 -> Tensor")),
          moving(
              "aten::copy_", "Tensor! self, Tensor src, bool non_blocking -> self",
              [](const Call& call) { call.tensor(1).expanded(call.tensor(0).sizes); },
              [](const Call& call, Copier copier) { copier(call.tensor(0), call.tensor(1)); }),
          moving("executorch_prim::et_copy_index.tensor", "Tensor! self, Tensor src, int index -> grown", grow_shape,
                 [](const Call& call, Copier copier) {
                   copier(call.output().selected(0, call.integer(2)), call.tensor(1));
                 }),
          moving("aten::repeat.out", "Tensor self, int[] repeats -> Tensor", repeat_shape, repeat),
          moving("aten::roll.out", "Tensor self, int[] shifts, int[] dims -> Tensor", roll_shape, roll),
          moving("aten::pixel_shuffle.out", "Tensor self, int upscale_factor -> Tensor", pixel_shuffle_shape<true>,
                 pixel_shuffle<true>),
          moving("aten::pixel_unshuffle.out", "Tensor self, int downscale_factor -> Tensor", pixel_shuffle_shape<false>,
                 pixel_shuffle<false>),
          moving("aten::tril.out", "Tensor self, int diagonal -> Tensor", triangle_shape, lower_triangle),
      });
}

}  // namespace bpte
