#include <algorithm>

#include "runtime/delegates/vulkan/forms/forms.h"

// Operators that fill tensors or move their elements.
namespace bpte::vulkan {
namespace {

template <int kArgument>
void full(Encoder& encoder, const Call& call) {
  assign(encoder, make_output(encoder, call), call.scalar(kArgument));
}

void arange(Encoder& encoder, const Call& call) {
  const Tensor out = make_output(encoder, call);
  map(encoder, out,
      {.function = glsl::kMulAdd,
       .a = counter(encoder, 1, 0, out.numel()),
       .b = call.scalar(2),
       .c = call.scalar(0),
       .in_integers = is_integral(out.dtype)});
}

void grid_priors(Encoder& encoder, const Call& call) {
  const Dims& sizes = call.tensor(0).sizes;
  const Tensor out = *make_output(encoder, call).reshaped({sizes[sizes.size() - 2], sizes.back(), 2});
  for (const int dim : {0, 1}) {
    map(encoder, out.selected(2, 1 - dim),
        {glsl::kSubMul, counter(encoder, 2, dim, out.sizes[dim]), -call.real(2), call.real(1)});
  }
}

void cat(Encoder& encoder, const Call& call) {
  const Tensor& first = call.item(0, 0).tensor;
  const int rank = call.output().rank();
  const Tensor out = make_output(encoder, call, 0, first.rank() == rank ? order_of(first) : Dims::iota(rank));
  const int dim = call.dim(1, rank);
  int64_t at = 0;
  for (int k = 0; k < call.list_size(0); ++k) {
    const Tensor& part = call.item(0, k).tensor;
    if (part.numel() == 0) continue;
    assign(encoder, out.narrowed(dim, at, part.sizes[dim]), part);
    at += part.sizes[dim];
  }
}

void split(Encoder& encoder, const Call& call) {
  const Tensor self = encoder.resident(call.tensor(0));
  const int dim = call.dim(2, self.rank());
  int64_t at = 0;
  for (int k = 0; k < call.output_count(); ++k) {
    const Tensor part = self.narrowed(dim, at, call.output(k).sizes[dim]);
    at += part.sizes[dim];
    if (part.dtype != call.output(k).dtype) {
      assign(encoder, make_output(encoder, call, k), part);
    } else {
      call.output_value(k).tensor = part;
    }
  }
}

// The contiguous output is the input with a broadcast dimension before each of its own.
void repeat(Encoder& encoder, const Call& call) {
  const Tensor out = make_output(encoder, call);
  Tensor self = encoder.resident(call.tensor(0));
  while (self.rank() < out.rank()) self = self.unsqueezed(0);
  for (int d = out.rank() - 1; d >= 0; --d) {
    const int64_t times = out.sizes[d] / self.sizes[d];
    if (times == 1) continue;
    self.sizes.insert(d, times);
    self.strides.insert(d, 0);
  }
  assign(encoder, *out.reshaped(self.sizes), self);
}

void pixel_shuffle(Encoder& encoder, const Call& call) {
  const Tensor& self = call.tensor(0);
  const int64_t factor = call.integer(1);
  const int c = self.rank() - 3;
  const Dims parts{self.sizes.product(0, c), call.output().sizes[c], factor, factor,
                   self.sizes[c + 1],        self.sizes[c + 2]};
  const Tensor from = reshape(encoder, self, parts).permuted({0, 1, 4, 2, 5, 3});
  assign(encoder, *make_output(encoder, call).reshaped(from.sizes), from);
}

// A negative amount crops.
void pad(Encoder& encoder, const Call& call) {
  Tensor from = encoder.resident(call.tensor(0));
  Tensor to = make_output(encoder, call, 0, order_of(from));
  assign(encoder, to, call.scalar(2));
  for (int k = 0; 2 * k < call.list_size(1); ++k) {
    const int dim = from.rank() - 1 - k;
    const int64_t before = call.item(1, 2 * k).scalar.integer();
    const int64_t start = std::max<int64_t>(before, 0);
    const int64_t length = std::min(before + from.sizes[dim], to.sizes[dim]) - start;
    if (length <= 0) return;
    to = to.narrowed(dim, start, length);
    from = from.narrowed(dim, start - before, length);
  }
  assign(encoder, to, from);
}

}  // namespace

void add_layout_forms(FormTable& table) {
  table.insert({
      {"aten::scalar_tensor.out", full<0>},
      {"aten::full.out", full<1>},
      {"aten::full_like.out", full<1>},
      {"aten::arange.start_out", arange},
      {"et_vk::grid_priors", grid_priors},
      {"aten::cat.out", cat},
      {"aten::split_with_sizes_copy.out", split},
      {"aten::repeat.out", repeat},
      {"aten::pixel_shuffle.out", pixel_shuffle},
      {"aten::constant_pad_nd.out", pad},
      {"aten::copy_", [](Encoder& encoder, const Call& call) { assign(encoder, call.tensor(0), call.tensor(1)); }},
  });
}

}  // namespace bpte::vulkan
