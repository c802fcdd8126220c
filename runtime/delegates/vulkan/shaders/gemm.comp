#version 450
// Matrix products, and convolutions as products whose rows are pixels. Each thread sums one tile in its registers.

#include "product.glsl"

layout(constant_id = 6) const int kTileQuads = 1;
layout(constant_id = 7) const int kWeights = kWeightsF32;
layout(constant_id = 8) const int kWindowing = kNoWindow;

// The weights of four columns for the four summed positions of `step`. `column` addresses the row of the bias.
mat4 weight_block(int column, int pitch, int step, int scale_row) {
  const int values = column + my.first_value_row * pitch;
  mat4 block;
  if (kWeights == kWeightsF32) {
    [[unroll]] for (int k = 0; k < 4; ++k) block[k] = weight_quad(values + (4 * step + k) * pitch);
  } else if (kWeights == kWeightsF16) {
    [[unroll]] for (int k = 0; k < 2; ++k) {
      const uvec4 words = weight_words(values + (2 * step + k) * pitch);
      const mat2x4 pair = transpose(
          mat4x2(unpackHalf2x16(words.x), unpackHalf2x16(words.y), unpackHalf2x16(words.z), unpackHalf2x16(words.w)));
      block[2 * k] = pair[0];
      block[2 * k + 1] = pair[1];
    }
  } else {
    const vec4 scale = weight_quad(column + scale_row * pitch);
    const ivec4 words = ivec4(weight_words(values + (kWeights == kWeightsI8 ? step : step >> 1) * pitch));
    [[unroll]] for (int k = 0; k < 4; ++k) {
      const int nibble = 4 * (step & 1) + (kWeights == kWeightsHighNibbleFirst ? k ^ 1 : k);
      block[k] = scale * vec4(kWeights == kWeightsI8 ? words << 24 - 8 * k >> 24 : (words >> 4 * nibble & 15) - 8);
    }
  }
  return block;
}

// The input position that a tap of the window at `at` reads, or a negative number.
int source(Axis axis, int at, int tap) {
  int position = at * axis.stride - axis.padding + tap * axis.dilation;
  if (kWindowing == kTransposedWindow) {
    position = at + axis.padding - tap * axis.dilation;
    if (position < 0 || peel(position, axis.stride) != 0) return -1;
  }
  return position < axis.size ? position : -1;
}

void main() {
  int index = thread_index();
  if (index >= my.count) return;
  const int pitch = (my.columns + 3) >> 2;
  const int first_quad = peel(index, (pitch + kTileQuads - 1) / kTileQuads) * kTileQuads;
  const int first_row = peel(index, (my.rows + kTileRows - 1) / kTileRows) * kTileRows;
  const int group = index;

  // A tile that hangs over an edge repeats the last row or quad, and does not store it.
  int columns[kTileQuads];
  vec4 sums[kTileRows * kTileQuads];
  [[unroll]] for (int c = 0; c < kTileQuads; ++c) {
    columns[c] = my.weights_offset + group * my.weights_group_stride + min(first_quad + c, pitch - 1);
    const vec4 bias = weight_quad(columns[c]);
    [[unroll]] for (int r = 0; r < kTileRows; ++r) sums[r * kTileQuads + c] = bias;
  }
  ivec3 pixels[kTileRows];
  [[unroll]] for (int r = 0; r < kTileRows; ++r) {
    int row = min(first_row + r, my.rows - 1);
    const int x = kWindowing == kNoWindow ? 0 : peel(row, my.x.out_size);
    const int y = kWindowing == kNoWindow ? 0 : peel(row, my.y.out_size);
    pixels[r] = ivec3(x, y, my.from_offset + group * my.from_group_stride + row * my.from_image_stride);
  }

  int step = 0;
  int scale_row = 1;
  int scale_end = my.quads_per_scale;
  const int taps = kWindowing == kNoWindow ? 1 : my.y.kernel * my.x.kernel;
  for (int tap = 0; tap < taps; ++tap) {
    int tap_y = tap;
    const int tap_x = kWindowing == kNoWindow ? 0 : peel(tap_y, my.x.kernel);
    int starts[kTileRows];
    [[unroll]] for (int r = 0; r < kTileRows; ++r) {
      starts[r] = pixels[r].z;
      if (kWindowing == kNoWindow) continue;
      const int x = source(my.x, pixels[r].x, tap_x);
      const int y = source(my.y, pixels[r].y, tap_y);
      starts[r] = (x | y) < 0 ? -my.depth_quads : starts[r] + y * my.from_y_stride + x * my.from_x_stride;
    }
    int k = 0;
    do {
      mat4 blocks[kTileQuads];
      [[unroll]] for (int c = 0; c < kTileQuads; ++c) blocks[c] = weight_block(columns[c], pitch, step, scale_row);
      [[unroll]] for (int r = 0; r < kTileRows; ++r) {
        const vec4 x = kWindowing == kNoWindow ? input_quad(starts[r] + k) : padded_input_quad(starts[r] + k);
        [[unroll]] for (int c = 0; c < kTileQuads; ++c) {
          vec4 sum = sums[r * kTileQuads + c];
          [[unroll]] for (int i = 0; i < 4; ++i) sum = fma(blocks[c][i], vec4(x[i]), sum);
          sums[r * kTileQuads + c] = sum;
        }
      }
      const bool next_scale = ++step == scale_end;
      scale_row += int(next_scale);
      scale_end += next_scale ? my.quads_per_scale : 0;
    } while (++k < my.depth_quads);
  }

  // The rows move up in turn, so that the code holds one row's activation and stores, and no array is indexed.
  [[dont_unroll]] for (int row = first_row; row < min(first_row + kTileRows, my.rows); ++row) {
    [[unroll]] for (int c = 0; c < kTileQuads; ++c) {
      if (first_quad + c < pitch) finish(group * my.to_group_stride + row * my.to_row_stride, 4 * (first_quad + c), sums[c]);
    }
    [[unroll]] for (int r = 1; r < kTileRows; ++r) {
      [[unroll]] for (int c = 0; c < kTileQuads; ++c) sums[(r - 1) * kTileQuads + c] = sums[r * kTileQuads + c];
    }
  }
}
