#include <algorithm>

#include "runtime/core/copy.h"
#include "runtime/delegates/vulkan/forms/forms.h"
#include "runtime/kernels/indexing/indices.h"
#include "runtime/kernels/vulkan/packed_matrix.h"

namespace bpte::vulkan {
namespace {

void watch_indices(Encoder& encoder, const Tensor& indices, int64_t lowest, int64_t size, std::string_view argument) {
  watch(encoder, indices, lowest, size - 1, false, [=](int64_t index) { reject_index(index, size, argument); });
}

// to[..., i, ...] = table[..., indices[..., i, ...], ...] along `dim`. An index out of range stores nothing.
void gather(Encoder& encoder, const Tensor& to, const Tensor& given_table, int dim, const Tensor& indices) {
  Tensor table = encoder.resident(given_table);
  if (table.dtype != to.dtype)
    table = compute(encoder, to.dtype, {.a = table, .in_integers = is_integral(table.dtype)});
  const int64_t stride = table.strides[dim];
  // A table too large for one binding takes a dispatch for each part.
  const int64_t most =
      std::max<int64_t>(encoder.limits().binding_words / 2 / std::max<int64_t>(std::abs(stride), 1), 1);
  for (int64_t first = 0; first < table.sizes[dim]; first += most) {
    Tensor start = table.narrowed(dim, first, 1);
    start.sizes = to.sizes;
    start.strides[dim] = 0;
    map(encoder, to,
        {glsl::kGather, start, indices, Scalar(first), Scalar(stride), Scalar(std::min(most, table.sizes[dim] - first)),
         true});
  }
}

// The slices of the table along `dim` that the indices name, in a new contiguous tensor.
Tensor select(Encoder& encoder, DType dtype, const Tensor& table, int dim, const Tensor& indices) {
  Dims sizes = Dims::filled(table.rank(), 1);
  sizes[dim] = indices.numel();
  const Tensor column = reshape(encoder, indices, sizes);
  sizes = table.sizes;
  sizes[dim] = indices.numel();
  Tensor result = encoder.allocate(dtype, sizes);
  gather(encoder, result, table, dim, column);
  return result;
}

void give(const Call& call, const Tensor& contiguous) {
  call.output_value().tensor = Tensor::contiguous(contiguous.dtype, call.output().sizes, contiguous.data);
}

void embedding(Encoder& encoder, const Call& call) {
  watch_indices(encoder, call.tensor(1), 0, call.tensor(0).sizes[0], "indices");
  give(call, select(encoder, call.output().dtype, call.tensor(0), 0, call.tensor(1)));
}

void index_select(Encoder& encoder, const Call& call) {
  const Tensor table = at_least_1d(call.tensor(0));
  const int dim = call.dim(1, table.rank());
  watch_indices(encoder, call.tensor(2), 0, table.sizes[dim], "index");
  give(call, select(encoder, call.output().dtype, table, dim, call.tensor(2)));
}

void index(Encoder& encoder, const Call& call) {
  int dim = 0;
  while (!call.item(1, dim).is_tensor()) ++dim;
  const Tensor& indices = call.item(1, dim).tensor;
  const int64_t size = call.tensor(0).sizes[dim];
  watch_indices(encoder, indices, -size, size, "indices");
  const Tensor wrapped = compute(encoder, DType::kI32, {glsl::kWrapIndex, indices, {}, {}, Scalar(size), {}, true});
  give(call, select(encoder, call.output().dtype, call.tensor(0), dim, wrapped));
}

void gather_elements(Encoder& encoder, const Call& call) {
  const Tensor table = at_least_1d(call.tensor(0));
  const int dim = call.dim(1, table.rank());
  watch_indices(encoder, call.tensor(2), 0, table.sizes[dim], "index");
  gather(encoder, at_least_1d(make_output(encoder, call)), table, dim, call.tensor(2));
}

// A table of 4-bit rows, with a scale and perhaps a zero point for each group of columns.
struct NibbleTable {
  Tensor bytes;
  Tensor scales;
  const Tensor* zero_points;
  int64_t group_size;
  bool high_first;
};

void embed_nibbles(Encoder& encoder, const Call& call, const NibbleTable& table, const Tensor& indices) {
  const Tensor& bytes = table.bytes;
  const int64_t rows = bytes.sizes[0];
  const int64_t columns = 2 * bytes.sizes[1];
  const int64_t row_words = divide_up(bytes.sizes[1], kWordBytes);
  const int64_t count = indices.numel();
  watch_indices(encoder, indices, 0, rows, "indices");
  const Tensor words = encoder.constant(DType::kI32, {rows, row_words}, {&bytes, 1}, -2, [&](std::byte* to) {
    copy(Tensor::contiguous(bytes.dtype, {rows, row_words * kWordBytes}, to).narrowed(1, 0, bytes.sizes[1]), bytes);
  });
  const Tensor nibbles = compute(encoder, DType::kI32,
                                 {glsl::kNibble,
                                  select(encoder, DType::kI32, words, 0, indices).unsqueezed(2),
                                  counter(encoder, 3, 2, 8),
                                  {},
                                  Scalar(table.high_first),
                                  {},
                                  true});
  const Tensor values = nibbles.reshaped({count, 8 * row_words})->narrowed(1, 0, columns);

  const auto parameters = [&](const Tensor& all) {
    return select(encoder, all.dtype, all.rank() == 1 ? all.unsqueezed(1) : all, 0, indices).unsqueezed(2);
  };
  const Tensor scales = parameters(table.scales);
  const std::optional<Tensor> zero_points =
      table.zero_points != nullptr ? std::optional(parameters(*table.zero_points)) : std::nullopt;
  const Tensor out = *make_output(encoder, call).reshaped({count, columns});
  const auto scale_groups = [&](int64_t first, int64_t groups, int64_t size) {
    if (size == 0) return;
    const auto part = [&](const Tensor& all) {
      return *all.narrowed(1, first * table.group_size, groups * size).reshaped({count, groups, size});
    };
    map(encoder, part(out),
        {glsl::kSubMul, part(values), zero_points ? Operand(zero_points->narrowed(1, first, groups)) : Operand(),
         scales.narrowed(1, first, groups)});
  };
  scale_groups(0, columns / table.group_size, table.group_size);
  scale_groups(columns / table.group_size, 1, columns % table.group_size);
}

void packed_embedding(Encoder& encoder, const Call& call) {
  const PackedMatrix table(call, -1);
  embed_nibbles(encoder, call,
                {table.bytes, table.scales, nullptr, table.group_size, table.packing == Packing::kHighNibbleFirst},
                call.tensor(0));
}

void embedding_4bit(Encoder& encoder, const Call& call) {
  const Tensor& scales = call.tensor(1);
  const int64_t group_size = divide_up(2 * call.tensor(0).sizes[1], scales.rank() == 2 ? scales.sizes[1] : 1);
  embed_nibbles(encoder, call, {call.tensor(0), scales, call.optional_tensor(2), group_size, true}, call.tensor(5));
}

}  // namespace

void add_indexing_forms(FormTable& table) {
  table.insert({
      {"aten::embedding.out", embedding},
      {"aten::index_select.out", index_select},
      {"aten::index.Tensor_out", index},
      {"aten::gather.out", gather_elements},
      {"et_vk::packed_embedding", packed_embedding},
      {"quantized_decomposed::embedding_4bit.dtype_out", embedding_4bit},
  });
}

}  // namespace bpte::vulkan
