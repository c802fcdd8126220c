#pragma once

#include <cmath>

namespace bpte {

// Keys' cubic convolution kernel at distance x. PyTorch takes a = -0.75, and -0.5 where it antialiases.
inline double cubic_weight(double x, double a) {
  x = std::abs(x);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace bpte
