#include <algorithm>
#include <cstring>

#include "runtime/core/copy.h"
#include "runtime/kernels/indexing/indices.h"

// Operators whose work, and often whose result's size, depends on tensor contents.
namespace bpte {
namespace {

void nonzero(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Input<Bool> flags(self);
  const Output<int64_t> out(call.output());
  int64_t* next = out.data();
  Dims at = Dims::filled(self.rank(), 0);
  for (int64_t i = 0; i < self.numel(); ++i, advance(at, self.sizes)) {
    if (flags[i].byte != 0) next = std::ranges::copy(at, next).out;
  }
}

Dims masked_sizes(const Call& call) {
  const Dims sizes = broadcast_sizes(call.tensor(0).sizes, call.tensor(1).sizes);
  checked_byte_count(call.output().dtype, sizes);
  return sizes;
}

// Calls visit(byte offset among all elements, byte offset among the chosen ones, element size).
template <class Visit>
void for_each_chosen(const Call& call, const Visit& visit) {
  const Input<Bool> flags(call.tensor(1).expanded(masked_sizes(call)));
  const auto size = static_cast<int64_t>(size_of(call.output().dtype));
  const int64_t count = flags.tensor().numel();
  for (int64_t i = 0, chosen = 0; i < count; ++i) {
    if (flags[i].byte != 0) visit(i * size, chosen++ * size, static_cast<size_t>(size));
  }
}

void masked_select(const Call& call) {
  const Tensor self = call.tensor(0).expanded(masked_sizes(call));
  const Staged from(self, call.output().dtype, Dims::iota(self.rank()), Staged::Use::kRead);
  const Staged to(call.output(), call.output().dtype, {0}, Staged::Use::kWrite);
  for_each_chosen(call, [&](int64_t all, int64_t chosen, size_t size) {
    std::memmove(to.tensor().data + chosen, from.tensor().data + all, size);
  });
}

void masked_scatter(const Call& call) {
  const Tensor& out = call.output();
  const Tensor& source = call.tensor(2);
  const int64_t needed = count_true(call.tensor(1).expanded(out.sizes));
  require(needed <= source.numel(), "the mask sets {} elements and argument 'source' has {}", needed, source.numel());
  const Staged from(source, out.dtype, Dims::iota(source.rank()), Staged::Use::kRead);
  const Staged to(out, out.dtype, Dims::iota(out.rank()), Staged::Use::kWrite);
  copy(to.tensor(), call.tensor(0));
  for_each_chosen(call, [&](int64_t all, int64_t chosen, size_t size) {
    std::memmove(to.tensor().data + all, from.tensor().data + chosen, size);
  });
}

void repeat_interleave_shape(const Call& call) {
  require_integers(call.tensor(0), "repeats");
  const Input<int64_t> repeats(call.tensor(0));
  int64_t total = 0;
  for (int64_t i = 0; i < call.tensor(0).numel(); ++i) {
    require(repeats[i] >= 0 && !__builtin_add_overflow(total, repeats[i], &total), "argument 'repeats' holds {}",
            repeats[i]);
  }
  require(call.integer_or(1, total) == total, "the repeats add up to {} and 'output_size' is {}", total,
          call.integer(1));
  call.resize({total});
}

void repeat_interleave(const Call& call) {
  const Input<int64_t> repeats(call.tensor(0));
  const Output<int64_t> out(call.output());
  int64_t* next = out.data();
  for (int64_t i = 0; i < call.tensor(0).numel(); ++i) next = std::fill_n(next, repeats[i], i);
}

}  // namespace

void add_mask_operators(OperatorTable& table) {
  table.insert(table.end(),
               {
                   {"aten::nonzero.out", "Tensor self -> Tensor",
                    [](const Call& call) {
                      call.resize({count_true(call.tensor(0)), call.tensor(0).rank()});
                    },
                    nonzero, nullptr, kShapeFromData},
                   {"aten::masked_select.out", "Tensor self, Tensor mask -> Tensor",
                    [](const Call& call) { call.resize({count_true(call.tensor(1).expanded(masked_sizes(call)))}); },
                    masked_select, nullptr, kShapeFromData},
                   {"aten::masked_scatter.out", "Tensor self, Tensor mask, Tensor source -> Tensor",
                    [](const Call& call) { call.resize(masked_sizes(call)); }, masked_scatter},
                   {"aten::repeat_interleave.Tensor_out", "Tensor repeats, int? output_size -> Tensor",
                    repeat_interleave_shape, repeat_interleave, nullptr, kShapeFromData},
               });
}

}  // namespace bpte
