#include <algorithm>

#include "runtime/core/copy.h"
#include "runtime/kernels/indexing/indices.h"
#include "runtime/kernels/linear/products.h"

// Operators on quantised weights with real activations.
namespace bpte {
namespace {

// A matrix of integers with a scale, and perhaps a zero point, for each group of columns in each row. They are
// arguments `first` to `first + 2`.
class QuantizedRows {
 public:
  QuantizedRows(const Call& call, int first, int bits)
      : weight_(call.tensor(first)),
        scales_(call.tensor(first + 1)),
        zero_points_(call.optional_tensor(first + 2)),
        bits_(bits) {
    require(weight_.rank() == 2 && size_of(weight_.dtype) == 1 && (scales_.rank() == 1 || scales_.rank() == 2) &&
                scales_.sizes[0] == rows() && scales_.sizes.back() > 0,
            "scales of shape {} do not fit {} weights of shape {}", scales_.sizes, weight_.dtype, weight_.sizes);
    require(zero_points_ == nullptr || zero_points_->sizes == scales_.sizes,
            "the zero points and the scales differ in shape");
  }

  int64_t rows() const { return weight_.sizes[0]; }
  int64_t columns() const { return weight_.sizes[1] * 8 / bits_; }

  void decode(int64_t row, float* out) const {
    const Tensor zero_row = zero_points_ != nullptr ? zero_points_->narrowed(0, row, 1) : Tensor();
    const Input<float> scales(scales_.narrowed(0, row, 1)), zero_points(zero_points_ != nullptr ? &zero_row : nullptr);
    const int64_t groups = scales.tensor().numel();
    const int64_t group_size = (columns() + groups - 1) / groups;
    unpack(weight_.selected(0, row), out);
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t c = group * group_size; c < std::min((group + 1) * group_size, columns()); ++c) {
        out[c] = (out[c] - zero_points.at_or(group, 0)) * scales[group];
      }
    }
  }

 private:
  // Packed values are stored plus half their range. 4-bit ones start at the high end of a byte, 2-bit ones at the low.
  void unpack(const Tensor& row, float* out) const {
    if (bits_ == 8) return copy(Tensor::contiguous(DType::kF32, row.sizes, out), row);
    for (int64_t c = 0; c < columns(); ++c) {
      const int byte = row.as<uint8_t>()[c * bits_ / 8 * row.strides[0]];
      out[c] = static_cast<float>(bits_ == 4 ? (byte >> (c % 2 == 0 ? 4 : 0) & 15) - 8 : (byte >> (c % 4 * 2) & 3) - 2);
    }
  }

  const Tensor& weight_;
  const Tensor& scales_;
  const Tensor* zero_points_;
  int bits_;
};

Operator embedding(std::string_view name, int bits) {
  constexpr int kIndices = 5;
  const auto shape = [bits](const Call& call) {
    require_integers(call.tensor(kIndices), "indices");
    Dims sizes = call.tensor(kIndices).sizes;
    sizes.push_back(QuantizedRows(call, 0, bits).columns());
    call.resize(sizes);
  };
  const auto kernel = [bits](const Call& call) {
    const QuantizedRows table(call, 0, bits);
    const Input<int64_t> indices(call.tensor(kIndices));
    const Output<float> out(call.output());
    parallel_each(call.tensor(kIndices).numel(), 4 * table.columns(), [&](int64_t i) {
      table.decode(checked_index(indices[i], table.rows(), "indices"), out.data() + i * table.columns());
    });
  };
  return {name,
          name.ends_with("dtype_out")
              ? "Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, "
                "int weight_quant_max, Tensor indices, int? dtype -> Tensor"
              : "Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, "
                "int weight_quant_max, Tensor indices -> Tensor",
          shape, kernel};
}

// input times the weights, or their transpose.
template <bool kTransposed>
void mixed_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  const QuantizedRows weights(call, 1, 8);
  require_floating(call.output());
  require(input.rank() == 2 && input.sizes[1] == (kTransposed ? weights.columns() : weights.rows()),
          "shapes {} and {} cannot be multiplied", input.sizes, call.tensor(1).sizes);
  call.resize({input.sizes[0], kTransposed ? weights.rows() : weights.columns()});
}

template <bool kTransposed, auto kMultiply>
void mixed_product(const Call& call) {
  const QuantizedRows weights(call, 1, 8);
  const ScratchArray<float> decoded(weights.rows() * weights.columns());
  parallel_each(weights.rows(), weights.columns(),
                [&](int64_t row) { weights.decode(row, decoded.data() + row * weights.columns()); });
  const Tensor matrix = Tensor::contiguous(DType::kF32, {1, weights.rows(), weights.columns()}, decoded.data());
  kMultiply(call.output().unsqueezed(0), call.tensor(0).unsqueezed(0), kTransposed ? matrix.transposed(1, 2) : matrix);
}

template <bool kTransposed>
Operator mixed(std::string_view name, std::string_view signature) {
  return {name, signature, mixed_shape<kTransposed>, mixed_product<kTransposed, multiply_plain>,
          planless(mixed_product<kTransposed, multiply_tuned>, input_fits_f32)};
}

}  // namespace

void add_quantized_weight_operators(OperatorTable& table) {
  table.insert(
      table.end(),
      {
          embedding("quantized_decomposed::embedding_byte.out", 8),
          embedding("quantized_decomposed::embedding_byte.dtype_out", 8),
          embedding("quantized_decomposed::embedding_4bit.out", 4),
          embedding("quantized_decomposed::embedding_4bit.dtype_out", 4),
          embedding("quantized_decomposed::embedding_2bit.out", 2),
          embedding("quantized_decomposed::embedding_2bit.dtype_out", 2),
          mixed<false>("quantized_decomposed::mixed_mm.out",
                       "Tensor input, Tensor weight, Tensor weight_scales, Tensor? weight_zero_points -> Tensor"),
          mixed<true>(
              "quantized_decomposed::mixed_linear.out",
              "Tensor input, Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int? dtype -> Tensor"),
      });
}

}  // namespace bpte
