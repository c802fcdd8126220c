#pragma once

#include "runtime/graph/operator.h"
#include "runtime/kernels/spatial/window.h"

namespace bpte {

// A convolution relates a wide tensor to a narrow one, each of whose elements sees a window of the wide one. It reads
// the wide one and writes the narrow one; a transposed convolution does the reverse. Either way the weights are
// [narrow channels, wide channels / groups, kernel...], and the window's input is the wide side.
struct Convolution {
  // Argument positions of aten::convolution; kScale is in the fused form only.
  enum Argument { kInput, kWeight, kBias, kStride, kPadding, kDilation, kTransposed, kOutputPadding, kGroups, kScale };

  // `shift` is added to the positions above, for signatures with more in front. Throws unless all fits.
  explicit Convolution(const Call& call, int shift = 0);

  int spatial_dims;
  bool transposed;
  int64_t batch;
  int64_t groups;
  // For each group.
  int64_t wide_channels;
  int64_t narrow_channels;
  Window window;
  Dims output_sizes;

  // Calls visit(tap, wide position) for the taps of one narrow position that fall inside the wide tensor.
  template <class Visit>
  void for_each_tap(int64_t narrow_position, const Visit& visit) const {
    const auto& [z_axis, y_axis, x_axis] = window.axes;
    const std::array<int64_t, 3> at = window.output_index(narrow_position);
    for (int64_t i = 0; i < z_axis.kernel; ++i) {
      const int64_t z = z_axis.position(at[0], i);
      for (int64_t j = 0; z >= 0 && z < z_axis.input && j < y_axis.kernel; ++j) {
        const int64_t y = y_axis.position(at[1], j);
        for (int64_t k = 0; y >= 0 && y < y_axis.input && k < x_axis.kernel; ++k) {
          const int64_t x = x_axis.position(at[2], k);
          if (x >= 0 && x < x_axis.input)
            visit((i * y_axis.kernel + j) * x_axis.kernel + k, (z * y_axis.input + y) * x_axis.input + x);
        }
      }
    }
  }
};

// The tuned forms, for dtypes that fit f32.
Action plan_convolution(const Call& call);

}  // namespace bpte
