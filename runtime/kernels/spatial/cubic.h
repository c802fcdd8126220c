#pragma once

#include <cmath>
#include <functional>

namespace bpte {

// Keys' cubic convolution kernel at distance x. PyTorch takes a = -0.75, and -0.5 where it antialiases. `r` rounds
// each step, for following PyTorch in a narrow float.
template <class Round = std::identity>
double cubic_weight(double x, double a, const Round& r = {}) {
  x = r(std::abs(x));
  if (x <= 1) return r(r(r(r(r((a + 2) * x) - (a + 3)) * x) * x) + 1);
  return x < 2 ? r(r(r(r(r(r(a * x) - 5 * a) * x) + 8 * a) * x) - 4 * a) : 0;
}

}  // namespace bpte
