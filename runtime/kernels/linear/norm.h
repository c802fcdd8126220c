#pragma once

#include <cmath>
#include <cstdint>

namespace bpte {

// The p-norm of at(0) .. at(count - 1). With p = 0 it counts the non-zeros.
template <class At>
double p_norm(double p, int64_t count, const At& at) {
  double total = p < 0 && std::isinf(p) ? INFINITY : 0;
  for (int64_t i = 0; i < count; ++i) {
    const double x = std::abs(at(i));
    if (std::isinf(p)) {
      if (std::isnan(x) || (p > 0 ? x > total : x < total)) total = x;
    } else {
      total += p == 2 ? x * x : p == 1 ? x : p == 0 ? static_cast<double>(x != 0) : std::pow(x, p);
    }
  }
  return p == 2 ? std::sqrt(total) : p == 0 || p == 1 || std::isinf(p) ? total : std::pow(total, 1 / p);
}

}  // namespace bpte
