#include "runtime/kernels/spatial/window.h"

#include <algorithm>

namespace bpte {

WindowAxis::Span WindowAxis::span(int64_t window) const {
  if (adaptive) {
    const int64_t first = window * input / output;
    const int64_t count = ((window + 1) * input + output - 1) / output - first;
    return {first, count, count};
  }
  const int64_t start = position(window, 0);
  const int64_t first = start >= 0 ? start : start + (dilation - 1 - start) / dilation * dilation;
  const int64_t end = std::min(start + extent(), input);
  return {first, end > first ? (end - first + dilation - 1) / dilation : 0, std::min(kernel, input + padding - start)};
}

void WindowAxis::check() const {
  // Keeps every product of two parameters in range, and each within XNNPACK's 32 bits.
  constexpr int64_t kLargest = int64_t{1} << 24;
  require(std::min({kernel, stride, dilation, padding + 1}) >= 1 &&
              std::max({kernel, stride, dilation, padding}) <= kLargest,
          "kernel size {}, stride {}, padding {} and dilation {} are not all in range", kernel, stride, padding,
          dilation);
}

void WindowAxis::slide(bool ceil_mode) {
  check();
  const int64_t room = input + 2 * padding - extent() + (ceil_mode ? stride - 1 : 0);
  require(room >= 0, "a window of {} does not fit an input of {} with padding {}", extent(), input, padding);
  output = room / stride + 1;
  // A last window that starts in the padding is dropped.
  if (ceil_mode && (output - 1) * stride >= input + padding) --output;
}

}  // namespace bpte
