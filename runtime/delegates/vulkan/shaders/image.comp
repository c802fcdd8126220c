#version 450
// Pooling and resampling: one element of the result for each thread.

#include "common.glsl"

layout(constant_id = 3) const bool kChannelsLast = false;

layout(push_constant) uniform Parameters { ImageParameters my; };
layout(binding = 0) writeonly buffer To { int to[]; };
layout(binding = 1) readonly buffer From { float from[]; };
layout(binding = 2) readonly buffer Grid { float grid[]; };

int plane;

float pixel(int y, int x) { return from[plane + y * my.from_strides[2] + x * my.from_strides[3]]; }

// The first input position of a window, the end of them, and its size with the padding counted.
ivec3 span(Axis axis, int at) {
  const int start = at * axis.stride - axis.padding;
  const int skipped = (max(-start, 0) + axis.dilation - 1) / axis.dilation;
  return ivec3(start + skipped * axis.dilation, min(start + (axis.kernel - 1) * axis.dilation + 1, axis.size),
               min(axis.kernel, axis.size + axis.padding - start));
}

int pool(int out_y, int out_x) {
  const ivec3 ys = span(my.y, out_y);
  const ivec3 xs = span(my.x, out_x);
  float result = kFunction == kAveragePool ? 0.0 : -INFINITY;
  int position = -1;
  for (int y = ys[0]; y < ys[1]; y += my.y.dilation) {
    for (int x = xs[0]; x < xs[1]; x += my.x.dilation) {
      const float value = pixel(y, x);
      const bool wins = position < 0 || value > result || is_nan(value);
      result = kFunction == kAveragePool ? result + value : wins ? value : result;
      position = wins ? y * my.x.size + x : position;
    }
  }
  if (kFunction == kMaxPoolIndex) return position;
  if (kFunction == kMaxPool) return result_word(result);
  const int count = my.uses_padding != 0 ? ys[2] * xs[2] : max(ys[1] - ys[0], 0) * max(xs[1] - xs[0], 0);
  return result_word(result / float(my.divisor != 0 ? my.divisor : max(count, 1)));
}

int nearest(Axis axis, float ratio, int at) { return clamp(int(float(at) * ratio), 0, axis.size - 1); }

// The position before the sample and the one after it, and the share of the second.
float neighbours(Axis axis, float ratio, int at, out int before, out int after) {
  precise float source = my.align_corners != 0 ? ratio * float(at) : max(ratio * (float(at) + 0.5) - 0.5, 0.0);
  before = clamp(int(source), 0, axis.size - 1);
  after = min(before + int(axis.size != axis.out_size), axis.size - 1);
  return clamp(source - float(before), 0.0, 1.0);
}

float blend(float a, float b, float share, bool same) { return same ? a : a * (1.0 - share) + b * share; }

float bilinear(int out_y, int out_x) {
  int top, bottom, left, right;
  const float down = neighbours(my.y, my.y_ratio, out_y, top, bottom);
  const float across = neighbours(my.x, my.x_ratio, out_x, left, right);
  return blend(blend(pixel(top, left), pixel(top, right), across, left == right),
               blend(pixel(bottom, left), pixel(bottom, right), across, left == right), down, top == bottom);
}

float grid_sample(int image, int out_y, int out_x) {
  const int at = my.grid_offset + image * my.grid_strides[0] + out_y * my.grid_strides[1] + out_x * my.grid_strides[2];
  const vec2 size = vec2(my.x.size, my.y.size);
  const vec2 unit = (vec2(grid[at], grid[at + my.grid_strides[3]]) + 1.0) * 0.5;
  vec2 source = my.align_corners != 0 ? unit * (size - 1.0) : unit * size - 0.5;
  source = mix(source, vec2(-2.0), bvec2(is_nan(source.x), is_nan(source.y)));
  source = my.uses_padding != 0 ? clamp(source, vec2(0.0), size - 1.0) : clamp(source, vec2(-2.0), size + 1.0);
  float result = 0.0;
  for (int corner = 0; corner < 4; ++corner) {
    const ivec2 point = ivec2(floor(source)) + ivec2(corner & 1, corner >> 1);
    const vec2 share = 1.0 - abs(source - vec2(point));
    if (uint(point.x) < uint(my.x.size) && uint(point.y) < uint(my.y.size)) {
      result += pixel(point.y, point.x) * share.x * share.y;
    }
  }
  return result;
}

void main() {
  const int element = thread_index();
  if (element >= my.count) return;
  int index = element;
  int channel = kChannelsLast ? peel(index, my.channels) : 0;
  const int x = peel(index, my.x.out_size);
  const int y = peel(index, my.y.out_size);
  if (!kChannelsLast) channel = peel(index, my.channels);
  plane = my.from_offset + index * my.from_strides[0] + channel * my.from_strides[1];

  int word;
  if (kFunction == kNearest) {
    word = result_word(pixel(nearest(my.y, my.y_ratio, y), nearest(my.x, my.x_ratio, x)));
  } else if (kFunction == kBilinear) {
    word = result_word(bilinear(y, x));
  } else if (kFunction == kGridSample) {
    word = result_word(grid_sample(index, y, x));
  } else {
    word = pool(y, x);
  }
  to[my.to_offset + element] = word;
}
