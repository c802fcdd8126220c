#include "runtime/kernels/vulkan/packed_matrix.h"

#include <algorithm>

#include "runtime/kernels/indexing/indices.h"

namespace bpte {

PackedMatrix::PackedMatrix(const Call& call, int64_t wanted_columns)
    : bytes(call.tensor(1)), scales(call.tensor(2)), packing(static_cast<Packing>(call.integer(4))) {
  const bool fits = bytes.rank() == 2 && size_of(bytes.dtype) == 1 && scales.rank() == 2 &&
                    (packing != Packing::kInt8 || bytes.dtype == DType::kI8) && scales.sizes[0] == bytes.sizes[0];
  require(fits, "scales of shape {} do not fit {} weights of shape {}", scales.sizes, bytes.dtype, bytes.sizes);
  const int64_t stored = bytes.sizes[1] * (packing == Packing::kInt8 ? 1 : 2);
  columns = wanted_columns < 0 ? stored : wanted_columns;
  group_size = call.integer(3) != 0 ? std::min(call.integer(3), columns) : columns;
  require(columns <= stored && group_size > 0 && (columns - 1) / group_size < scales.sizes[1],
          "weights of shape {} with {} scales for groups of {} do not fit {} features", bytes.sizes, scales.sizes[1],
          group_size, columns);
}

void PackedMatrix::decode(int64_t row, float* out) const {
  const Input<float> row_scales(scales.selected(0, row));
  const Tensor stored = bytes.selected(0, row);
  for (int64_t c = 0; c < columns; ++c) {
    const int8_t byte = stored.as<int8_t>()[(packing == Packing::kInt8 ? c : c / 2) * stored.strides[0]];
    const bool is_high = (c % 2 == 0) == (packing == Packing::kHighNibbleFirst);
    const int value = packing == Packing::kInt8 ? int{byte} : (byte >> (is_high ? 4 : 0) & 15) - 8;
    out[c] = static_cast<float>(value) * row_scales[c / group_size];
  }
}

namespace {

constexpr int kBias = 5;

PackedMatrix linear_weights(const Call& call) {
  require(call.tensor(0).rank() > 0, "the input is 0-d");
  return {call, call.tensor(0).sizes.back()};
}

void linear_shape(const Call& call) {
  require_floating(call.output());
  Dims sizes = call.tensor(0).sizes;
  const int64_t features = linear_weights(call).bytes.sizes[0];
  sizes.back() = features;
  require(!call.has(kBias) || call.tensor(kBias).sizes == Dims{features}, "the bias has shape {} for {} features",
          call.tensor(kBias).sizes, features);
  call.resize(sizes);
}

void linear(const Call& call) {
  const PackedMatrix weights = linear_weights(call);
  const Input<double> input(call.tensor(0)), bias(call.optional_tensor(kBias));
  const Output<double> out(call.output());
  const int64_t features = weights.bytes.sizes[0];
  parallel_each(features, call.tensor(0).numel(), [&](int64_t feature) {
    const ScratchArray<float> row(weights.columns);
    weights.decode(feature, row.data());
    for (int64_t m = 0; m < call.output().numel() / features; ++m) {
      double sum = bias.at_or(feature, 0);
      for (int64_t k = 0; k < weights.columns; ++k) sum += input[m * weights.columns + k] * row[k];
      out[m * features + feature] = sum;
    }
  });
}

void embedding_shape(const Call& call) {
  require_floating(call.output());
  require_integers(call.tensor(0), "indices");
  Dims sizes = call.tensor(0).sizes;
  sizes.push_back(PackedMatrix(call, -1).columns);
  call.resize(sizes);
}

void embedding(const Call& call) {
  const PackedMatrix table(call, -1);
  const Input<int64_t> indices(call.tensor(0));
  const Output<float> out(call.output());
  for (int64_t i = 0; i < call.tensor(0).numel(); ++i)
    table.decode(checked_index(indices[i], table.bytes.sizes[0], "indices"), &out[i * table.columns]);
}

}  // namespace

void add_packed_matrix_operators(OperatorTable& table) {
  // A group size of 0 means whole rows.
  table.push_back({"et_vk::packed_linear",
                   "Tensor input, Tensor weight, Tensor scales, int group_size, int packing, Tensor? bias -> Tensor",
                   linear_shape, linear, nullptr, kInternal});
  table.push_back({"et_vk::packed_embedding",
                   "Tensor indices, Tensor weight, Tensor scales, int group_size, int packing -> Tensor",
                   embedding_shape, embedding, nullptr, kInternal});
}

}  // namespace bpte
