#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "runtime/core/threads.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/staging.h"

namespace bpte {
namespace {

// A row is one run whose length is a power of two, or 28 such runs.
constexpr int kOrder = 28;

// Williamson's matrix of order 28: a 4 by 4 array of signed copies of four circulant 7 by 7 matrices.
constexpr bool is_positive(int row, int column) {
  constexpr std::array<std::string_view, 4> kFirstRows{"+------", "++----+", "+-+--+-", "+--++--"};
  constexpr std::array<std::string_view, 4> kSigns{"++++", "-+-+", "-++-", "--++"};
  return kFirstRows[row / 7 ^ column / 7][(column % 7 + 7 - row % 7) % 7] == kSigns[row / 7][column / 7];
}

int64_t run_length(int64_t size) { return size % kOrder == 0 ? size / kOrder : size; }

void hadamard_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  require_floating(self);
  require(self.rank() == 0 || self.numel() == 0 ||
              std::has_single_bit(static_cast<uint64_t>(run_length(self.sizes.back()))),
          "the last size of {} is neither a power of two nor 28 times one", self.sizes);
  shape_like_input(call);
}

// Only the power-of-two part is normalised, as in the stock kernel.
template <class T>
void hadamard(const Call& call) {
  const int64_t size = call.tensor(0).rank() > 0 ? call.tensor(0).sizes.back() : 1;
  const int64_t length = run_length(size);
  const Input<T> input(call.tensor(0));
  const Output<T> out(call.output());
  const auto scale = static_cast<T>(1 / std::sqrt(static_cast<double>(length)));
  parallel_each(call.tensor(0).numel() / size, 16 * size, [&](int64_t r) {
    const ScratchArray<T> row(size);
    for (int64_t i = 0; i < size; ++i) row[i] = input[r * size + i] * scale;
    for (int64_t half = 1; half < length; half *= 2) {
      for (T* block = row.begin(); block < row.end(); block += 2 * half) {
        for (int64_t i = 0; i < half; ++i) block[i] += std::exchange(block[half + i], block[i] - block[half + i]);
      }
    }
    T* result = out.data() + r * size;
    if (length == size) return static_cast<void>(std::ranges::copy(row, result));
    std::fill_n(result, size, T(0));
    for (int to = 0; to < kOrder; ++to) {
      for (int from = 0; from < kOrder; ++from) {
        const T sign = is_positive(to, from) ? 1 : -1;
        for (int64_t i = 0; i < length; ++i) result[to * length + i] += sign * row[from * length + i];
      }
    }
  });
}

}  // namespace

void add_hadamard_operators(OperatorTable& table) {
  table.push_back({"llama::fast_hadamard_transform.out", "Tensor mat -> Tensor", hadamard_shape, hadamard<double>,
                   planless(hadamard<float>, input_fits_f32)});
}

}  // namespace bpte
