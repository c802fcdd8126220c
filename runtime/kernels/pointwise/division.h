#pragma once

#include <cmath>
#include <type_traits>

#include "runtime/core/error.h"

// Division as Python and PyTorch define it, for reals and int64_t.
namespace bpte {

template <class T>
T truncated_quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "integer division by zero: {} is divided by argument 'other', which holds 0", a);
    return b == -1 ? -a : a / b;  // The lowest integer over -1 traps.
  } else {
    return std::trunc(a / b);
  }
}

// With the sign of a.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a - truncated_quotient(a, b) * b;
  } else {
    return std::fmod(a, b);
  }
}

// With the sign of b.
template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
T floored_quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return truncated_quotient(a, b) - (floored_remainder(a, b) != truncated_remainder(a, b));
  } else {
    // floor(a / b) would be wrong where the quotient rounds up to a whole number.
    if (b == 0) return a / b;
    const T rest = std::fmod(a, b);
    const T quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0) return std::copysign(T(0), a / b);
    const T whole = std::floor(quotient);
    return quotient - whole > T(0.5) ? whole + 1 : whole;
  }
}

}  // namespace bpte
