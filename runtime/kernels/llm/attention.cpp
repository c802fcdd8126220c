#include "runtime/kernels/llm/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/core/threads.h"
#include "runtime/kernels/staging.h"
#include "runtime/simd/gemm.h"
#include "runtime/simd/rows.h"

namespace bpte {
namespace {

constexpr int64_t kQueryBlock = 48;
constexpr int64_t kKeyBlock = 256;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

int64_t keys_seen_by(const Attention& attention, int64_t query) {
  const int64_t all = attention.keys.sizes[2];
  return attention.causal_offset ? std::clamp<int64_t>(query + *attention.causal_offset + 1, 0, all) : all;
}

// Reads f32 through its own strides, and widens other dtypes.
class Operand {
 public:
  explicit Operand(const Tensor& given)
      : tensor_(given.dtype == DType::kF32 ? given : widened_.emplace(given).tensor()) {}

  simd::MatrixView head(int64_t batch, int64_t head) const {
    return {tensor_.as<float>() + batch * tensor_.strides[0] + head * tensor_.strides[1], tensor_.strides[2],
            tensor_.strides[3]};
  }

 private:
  std::optional<Input<float>> widened_;
  Tensor tensor_;
};

// Rows [first, first + count) of one head. `out` has rows `out_stride` apart.
void attend_block(const Attention& attention, float* out, int64_t out_stride, simd::MatrixView query,
                  simd::MatrixView keys, simd::MatrixView values, const float* mask, int64_t first, int64_t count) {
  const simd::RowKernels& kernels = simd::row_kernels();
  const int64_t depth = attention.query.sizes[3];
  const int64_t width = attention.values.sizes[3];
  const ScratchArray<float> scores(count * kKeyBlock);
  std::array<float, kQueryBlock> peaks;
  std::array<float, kQueryBlock> sums{};
  peaks.fill(-kInfinity);
  for (int64_t i = 0; i < count; ++i) std::fill_n(out + i * out_stride, width, 0.0F);

  const int64_t key_count = keys_seen_by(attention, first + count - 1);
  for (int64_t start = 0; start < key_count; start += kKeyBlock) {
    const int64_t length = std::min(kKeyBlock, key_count - start);
    simd::gemm(scores.data(), kKeyBlock, query.from(first, 0), keys.from(start, 0).transposed(), count, length, depth,
               false);
    for (int64_t i = 0; i < count; ++i) {
      float* row = &scores[i * kKeyBlock];
      const int64_t seen = std::clamp<int64_t>(keys_seen_by(attention, first + i) - start, 0, length);
      const float* added = mask != nullptr ? mask + (first + i) * attention.keys.sizes[2] + start : nullptr;
      kernels.normalize(row, row, seen, 0, static_cast<float>(attention.scale), nullptr, added);
      const float peak = std::max(peaks[i], kernels.peak(row, seen));
      // Until a key is seen the peak is -inf, and subtracting that would give NaN.
      const float shift = peak == -kInfinity ? 0 : peak;
      const float fading = std::exp(peaks[i] - shift);
      sums[i] = sums[i] * fading + kernels.exponentiate(row, row, seen, shift);
      std::fill(row + seen, row + length, 0.0F);
      if (start != 0 && fading != 1)
        kernels.normalize(out + i * out_stride, out + i * out_stride, width, 0, fading, nullptr, nullptr);
      peaks[i] = peak;
    }
    simd::gemm(out, out_stride, {scores.data(), kKeyBlock, 1}, values.from(start, 0), count, width, length, true);
  }
  for (int64_t i = 0; i < count; ++i) {
    kernels.normalize(out + i * out_stride, out + i * out_stride, width, 0, sums[i] != 0 ? 1 / sums[i] : 0, nullptr,
                      nullptr);
  }
}

}  // namespace

void attend_plain(const Attention& attention) {
  const Input<double> query(attention.query), keys(attention.keys), values(attention.values);
  const Input<double> mask(attention.mask ? &*attention.mask : nullptr);
  const Output<double> out(attention.out);
  const Dims& sizes = attention.query.sizes;
  const int64_t key_count = attention.keys.sizes[2];
  const int64_t width = attention.values.sizes[3];
  parallel_each(sizes.product(0, 3), key_count * (sizes[3] + width), [&](int64_t row) {
    const int64_t position = row % sizes[2];
    const int64_t first_key = row / sizes[2] / (sizes[1] / attention.keys.sizes[1]) * key_count;
    const ScratchArray<double> scores(keys_seen_by(attention, position));
    double peak = std::numeric_limits<double>::lowest();
    for (int64_t j = 0; j < std::ranges::ssize(scores); ++j) {
      double dot = 0;
      for (int64_t d = 0; d < sizes[3]; ++d) dot += query[row * sizes[3] + d] * keys[(first_key + j) * sizes[3] + d];
      scores[j] = dot * attention.scale + mask.at_or(position * key_count + j, 0);
      peak = std::max(peak, scores[j]);
    }
    double sum = 0;
    for (double& score : scores) sum += score = std::exp(score - peak);
    for (int64_t d = 0; d < width; ++d) {
      double total = 0;
      for (int64_t j = 0; j < std::ranges::ssize(scores); ++j) total += scores[j] * values[(first_key + j) * width + d];
      out[row * width + d] = sum != 0 ? total / sum : 0;
    }
  });
}

void attend_blocked(const Attention& attention) {
  const Operand query(attention.query), keys(attention.keys), values(attention.values);
  const Input<float> mask(attention.mask ? &*attention.mask : nullptr);
  const bool positions_first = attention.out.has_order({0, 2, 1, 3});
  const Output<float> out(attention.out, positions_first ? Dims{0, 2, 1, 3} : Dims::iota(4));
  const Dims& sizes = attention.query.sizes;
  const Dims& strides = out.tensor().strides;
  const int64_t blocks = (sizes[2] + kQueryBlock - 1) / kQueryBlock;
  const int64_t cost = std::min(sizes[2] + 4, kQueryBlock) * attention.keys.sizes[2] * (sizes[3] / 4 + 4);
  parallel_each(sizes[0] * sizes[1] * blocks, cost, [&](int64_t task) {
    const int64_t batch = task / blocks / sizes[1];
    const int64_t head = task / blocks % sizes[1];
    const int64_t key_head = head / (sizes[1] / attention.keys.sizes[1]);
    const int64_t first = task % blocks * kQueryBlock;
    attend_block(attention, out.data() + batch * strides[0] + head * strides[1] + first * strides[2], strides[2],
                 query.head(batch, head), keys.head(batch, key_head), values.head(batch, key_head), mask.data(), first,
                 std::min(kQueryBlock, sizes[2] - first));
  });
}

}  // namespace bpte
