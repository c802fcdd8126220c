#pragma once

#include <cstdint>
#include <limits>

#include "runtime/core/dtype.h"

namespace bpte {

// Truncates. NaN and values out of range, which C++ leaves undefined, give the lowest integer as x86 does.
constexpr int64_t truncate_to_integer(double value) {
  return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min();
}

// A Python bool, int or float. Each reads as any of the three.
class Scalar {
 public:
  Scalar() = default;
  explicit Scalar(bool value) : dtype_(DType::kBool), integer_(value), real_(value) {}
  explicit Scalar(int64_t value) : integer_(value), real_(static_cast<double>(value)) {}
  explicit Scalar(double value) : dtype_(DType::kF64), integer_(truncate_to_integer(value)), real_(value) {}

  // kBool, kI64 or kF64.
  DType dtype() const { return dtype_; }
  bool is_real() const { return dtype_ == DType::kF64; }
  int64_t integer() const { return integer_; }
  double real() const { return real_; }
  bool flag() const { return real_ != 0; }

 private:
  DType dtype_ = DType::kI64;
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace bpte
