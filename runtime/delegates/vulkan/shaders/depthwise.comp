#version 450
// A convolution of each channel with its own kernel. A thread does four channels of a few pixels in a line, and
// reads each input that their windows share once.

#include "product.glsl"

layout(constant_id = 6) const int kKernelWidth = 1;
layout(constant_id = 7) const int kStride = 1;
layout(constant_id = 8) const int kDilation = 1;

const int kSpan = (kTileRows - 1) * kStride + (kKernelWidth - 1) * kDilation + 1;

void main() {
  int index = thread_index();
  if (index >= my.count) return;
  const int pitch = (my.columns + 3) >> 2;
  const int quad = peel(index, pitch);
  const int first_x = peel(index, (my.x.out_size + kTileRows - 1) / kTileRows) * kTileRows;
  const int line = index;
  const int out_y = peel(index, my.y.out_size);
  const int image = my.from_offset + index * my.from_image_stride + quad;

  vec4 sums[kTileRows];
  const vec4 bias = weight_quad(my.weights_offset + quad);
  [[unroll]] for (int r = 0; r < kTileRows; ++r) sums[r] = bias;

  for (int tap_y = 0; tap_y < my.y.kernel; ++tap_y) {
    const int y = out_y * my.y.stride - my.y.padding + tap_y * my.y.dilation;
    vec4 inputs[kSpan];
    [[unroll]] for (int i = 0; i < kSpan; ++i) {
      const int x = first_x * kStride - my.x.padding + i;
      const bool inside = uint(y) < uint(my.y.size) && uint(x) < uint(my.x.size);
      inputs[i] = padded_input_quad(inside ? image + y * my.from_y_stride + x * my.from_x_stride : -1);
    }
    [[unroll]] for (int tap_x = 0; tap_x < kKernelWidth; ++tap_x) {
      const vec4 weight = weight_quad(my.weights_offset + (1 + tap_y * kKernelWidth + tap_x) * pitch + quad);
      [[unroll]] for (int r = 0; r < kTileRows; ++r) {
        sums[r] = fma(inputs[r * kStride + tap_x * kDilation], weight, sums[r]);
      }
    }
  }

  [[dont_unroll]] for (int x = first_x; x < min(first_x + kTileRows, my.x.out_size); ++x) {
    finish((line * my.x.out_size + x) * my.to_row_stride, 4 * quad, sums[0]);
    [[unroll]] for (int r = 1; r < kTileRows; ++r) sums[r - 1] = sums[r];
  }
}
