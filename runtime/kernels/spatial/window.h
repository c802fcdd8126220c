#pragma once

#include <array>

#include "runtime/graph/call.h"

// Sliding windows in one to three dimensions. Kernels see all of them as three, with leading axes of size 1.
namespace bpte {

struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  // Each window covers its share of the input, and the fields from `kernel` on mean nothing.
  bool adaptive = false;

  // The input positions first, first + dilation, ... that a window covers, and its size with the padding counted.
  struct Span {
    int64_t first;
    int64_t count;
    int64_t padded_count;
  };

  // May be outside the input.
  int64_t position(int64_t window, int64_t tap) const { return window * stride - padding + tap * dilation; }
  int64_t extent() const { return dilation * (kernel - 1) + 1; }
  Span span(int64_t window) const;

  // Throws unless the parameters are in range.
  void check() const;
  // Checks, then sets `output`.
  void slide(bool ceil_mode);
};

struct Window {
  std::array<WindowAxis, 3> axes;

  int64_t input_volume() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_volume() const { return axes[0].output * axes[1].output * axes[2].output; }
  int64_t kernel_volume() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  // The coordinates of an output position.
  std::array<int64_t, 3> output_index(int64_t position) const {
    return {position / axes[2].output / axes[1].output, position / axes[2].output % axes[1].output,
            position % axes[2].output};
  }
};

}  // namespace bpte
