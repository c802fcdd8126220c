#include <algorithm>
#include <cmath>

#include "runtime/core/copy.h"
#include "runtime/core/threads.h"
#include "runtime/kernels/cadence/cadence.h"
#include "runtime/kernels/linear/products.h"
#include "runtime/kernels/staging.h"
#include "runtime/simd/rows.h"

// Quantised matrix products. They accumulate in 32-bit integers.
namespace bpte::cadence {
namespace {

float largest_magnitude(const ScratchArray<float>& values) {
  const int64_t count = std::ranges::ssize(values);
  const simd::RowKernels& kernels = simd::row_kernels();
  return std::max({1.0F, kernels.fold(simd::Fold::kMax, values.data(), count),
                   -kernels.fold(simd::Fold::kMin, values.data(), count)});
}

// sums[batch, m, n] += a[batch, m, k] b[batch, k, n], for whole numbers held in f32. The f32 product is exact while
// sums stay below 2^24, so it runs over stretches of k that are short enough, with 16-bit values cut into bytes.
void add_exact_product(int64_t* sums, const ScratchArray<float>& a_values, const Tensor& a,
                       const ScratchArray<float>& b_values, const Tensor& b, bool tuned) {
  const Dims sizes{a.sizes[0], a.sizes[1], b.sizes[2]};
  const int64_t count = sizes.product();
  const float most_a = largest_magnitude(a_values), most_b = largest_magnitude(b_values);
  if (!tuned || most_a > 0x1p16F || most_b > 0x1p9F) {
    const ScratchArray<int64_t> product(count);
    multiply_plain(Tensor::contiguous(DType::kI64, sizes, product.data()), a, b);
    for (int64_t i = 0; i < count; ++i) sums[i] += product[i];
    return;
  }
  const ScratchArray<float> partial(count);
  const auto add = [&](const Tensor& left, float most, int64_t weight) {
    const auto stretch = static_cast<int64_t>(0x1p24 / (most * most_b));
    for (int64_t first = 0; first < a.sizes[2]; first += stretch) {
      const int64_t length = std::min(stretch, a.sizes[2] - first);
      multiply_tuned(Tensor::contiguous(DType::kF32, sizes, partial.data()), left.narrowed(2, first, length),
                     b.narrowed(1, first, length));
      for (int64_t i = 0; i < count; ++i) sums[i] += weight * static_cast<int32_t>(partial[i]);
    }
  };
  if (most_a <= 256) return add(a, most_a, 1);
  const ScratchArray<float> high(a.numel());
  for (int64_t i = 0; i < a.numel(); ++i) {
    high[i] = std::floor(a_values[i] / 256);
    a_values[i] -= 256 * high[i];
  }
  add(Tensor::contiguous(DType::kF32, a.sizes, high.data()), 256, 256);
  add(a, 256, 1);
}

// Where a signature has its parameters; -1 if it has none.
struct Arguments {
  int input_zero_point;
  int multiplier;
  int bias;
};

// output = requantised(bias + (input - its zero point) weights). `weights` views `weight_values` as [batch, k, n].
void finish_product(const Call& call, Arguments at, const ScratchArray<float>& weight_values, const Tensor& weights,
                    bool tuned) {
  const Tensor& input = call.tensor(0);
  const Tensor& out = call.output();
  const int64_t n = weights.sizes[2];
  const ScratchArray<float> input_values(input.numel());
  dequantize(Tensor::contiguous(DType::kF32, input.sizes, input_values.data()), input, 1,
             call.integer(at.input_zero_point), tuned);

  const ScratchArray<int64_t> sums(out.numel());
  const Tensor rows = Tensor::contiguous(DType::kI64, {out.numel() / n, n}, sums.data());
  at.bias >= 0 ? copy(rows, call.tensor(at.bias)) : fill(rows, Scalar());
  const Dims sizes{weights.sizes[0], rows.sizes[0] / weights.sizes[0], weights.sizes[1]};
  add_exact_product(sums.data(), input_values, Tensor::contiguous(DType::kF32, sizes, input_values.data()),
                    weight_values, weights, tuned);

  const ScratchArray<double> multipliers(n), shifts(n);
  per_channel(call, at.multiplier, n, multipliers.data());
  per_channel(call, at.multiplier + 1, n, shifts.data());
  const ScratchArray<float> factors(n);
  for (int64_t j = 0; j < n; ++j) {
    const bool repeats = j > 0 && multipliers[j] == multipliers[j - 1] && shifts[j] == shifts[j - 1];
    factors[j] = repeats ? factors[j - 1] : rescaling(multipliers[j], shifts[j]);
  }
  const Input<int32_t> wrapped(Tensor::contiguous(DType::kI64, out.sizes, sums.data()));
  quantize(out, wrapped.tensor(), Tensor::contiguous(DType::kF32, {n}, factors.data()), call.integer(at.multiplier + 2),
           tuned);
}

constexpr int kPackedExtras = 2;

bool is_packed(const Call& call) { return call.input_count() == 9 + kPackedExtras; }

void linear_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& weight = call.tensor(1);
  const int64_t bits = is_packed(call) ? call.integer(4) : 8;
  require(bits == 4 || bits == 6 || !is_packed(call), "argument 'weight_bits' is {}, not 4 or 6", bits);
  const bool fits = input.rank() >= 1 && weight.rank() == 2 && input.sizes.back() * bits == weight.sizes[1] * 8 &&
                    call.tensor(2).sizes == Dims{weight.sizes[0]};
  require(fits, "weights of shape {} and a bias of shape {} do not fit shape {}", weight.sizes, call.tensor(2).sizes,
          input.sizes);
  Dims sizes = input.sizes;
  sizes.back() = weight.sizes[0];
  call.resize(sizes);
}

// Values are stored plus half their range. Byte j has the low 4 bits of columns j and j + k/2. With 6 bits k/4 more
// bytes follow, each with the top 2 bits of four columns that lie k/4 apart.
void unpack_row(float* to, const uint8_t* row, int64_t k, int64_t bits) {
  for (int64_t j = 0; j < k; ++j) {
    int value = row[j % (k / 2)] >> (j / (k / 2) * 4) & 15;
    if (bits == 6) value |= (row[k / 2 + j % (k / 4)] >> (j / (k / 4) * 2) & 3) << 4;
    to[j] = static_cast<float>(value - (1 << (bits - 1)));
  }
}

void linear(const Call& call, bool tuned) {
  const int shift = is_packed(call) ? kPackedExtras : 0;
  const int64_t n = call.tensor(1).sizes[0];
  const int64_t k = call.tensor(0).sizes.back();
  const ScratchArray<float> values(n * k);
  const Tensor weights = Tensor::contiguous(DType::kF32, {n, k}, values.data());
  if (is_packed(call)) {
    const Input<uint8_t> bytes(call.tensor(1));
    parallel_each(n, 4 * k, [&](int64_t j) {
      unpack_row(&values[j * k], bytes.data() + j * call.tensor(1).sizes[1], k, call.integer(4));
    });
  }
  dequantize(weights, is_packed(call) ? weights : call.tensor(1), 1, number(call, 4 + shift).integer(), tuned);
  finish_product(call, {3 + shift, 5 + shift, 2}, values, weights.transposed(0, 1).unsqueezed(0), tuned);
}

// As [..., k, n].
Tensor right_matrix(const Call& call) {
  const Tensor& y = call.tensor(2);
  require(y.rank() >= 2 && call.tensor(0).rank() >= 2, "shapes {} and {} are not matrices", call.tensor(0).sizes,
          y.sizes);
  return call.flag(8) ? y.transposed(y.rank() - 2, y.rank() - 1) : y;
}

void matmul_shape(const Call& call) {
  const Tensor y = right_matrix(call);
  Dims sizes = call.tensor(0).sizes;
  const int64_t batch = y.sizes.product(0, y.rank() - 2);
  require(sizes.back() == y.sizes[y.rank() - 2] && (batch == 1 || batch == sizes.product(0, sizes.size() - 2)),
          "shapes {} and {} cannot be multiplied", sizes, y.sizes);
  sizes.back() = y.sizes.back();
  call.resize(sizes);
}

// The stock kernel ignores the bias, which the exporter makes zero.
void matmul(const Call& call, bool tuned) {
  const Tensor y = right_matrix(call);
  const ScratchArray<float> values(y.numel());
  dequantize(Tensor::contiguous(DType::kF32, y.sizes, values.data()), y, 1, call.integer(3), tuned);
  const Dims sizes{y.sizes.product(0, y.rank() - 2), y.sizes[y.rank() - 2], y.sizes.back()};
  finish_product(call, {1, 5, -1}, values, Tensor::contiguous(DType::kF32, sizes, values.data()), tuned);
}

}  // namespace

void add_product_rows(OperatorTable& table) {
  add_rows(table,
           {"quantized_linear.out", "quantized_linear.per_tensor_out",
            "quantized_linear_asym8sxasym8s_asym8s.per_tensor_out",
            "quantized_linear_asym8uxasym8u_asym8u.per_tensor_out", "quantized_fully_connected.out",
            "quantized_fully_connected.per_tensor_out", "quantized_fully_connected_asym8sxasym8s_asym8s.per_tensor_out",
            "quantized_fully_connected_asym8uxasym8u_asym8u.per_tensor_out"},
           row_of("Tensor src, Tensor weight, Tensor bias, int src_zero_point, Any? weight_zero_point, Any "
                  "out_multiplier, Any out_shift, "
                  "int out_zero_point, Tensor? offset -> Tensor",
                  linear_shape, linear));
  add_rows(table, {"quantized_fully_connected_packed.out"},
           row_of("Tensor src, Tensor weight, Tensor bias, int in_dim, int weight_bits, int src_zero_point, Any? "
                  "weight_zero_point, "
                  "Any out_multiplier, Any out_shift, int out_zero_point, Tensor? offset -> Tensor",
                  linear_shape, linear));
  add_rows(table,
           {"quantized_matmul.out", "quantized_matmul_asym8sxasym8s_asym8s.out",
            "quantized_matmul_asym8uxasym8u_asym8u.out"},
           row_of("Tensor X, int X_zero_point, Tensor Y, int Y_zero_point, Tensor? bias, int out_multiplier, int "
                  "out_shift, int out_zero_point, "
                  "bool transposed -> Tensor",
                  matmul_shape, matmul));
}

}  // namespace bpte::cadence
