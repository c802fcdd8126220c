#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace bpte {

// Numbered as PyTorch's ScalarType, which is what the files hold.
enum class DType : int8_t {
  kU8 = 0,
  kI8 = 1,
  kI16 = 2,
  kI32 = 3,
  kI64 = 4,
  kF16 = 5,
  kF32 = 6,
  kF64 = 7,
  kC32 = 8,
  kC64 = 9,
  kC128 = 10,
  kBool = 11,
  kBF16 = 15,
  kF8E5M2 = 23,
  kF8E4M3 = 24,
  kU16 = 27,
  kU32 = 28,
};

// The quantised types (qint8, quint8, qint32, quint4x2) read as their storage types. Throws kUnsupported for a
// type that PyTorch has and we lack, and kInvalid for any other number.
DType dtype_from_file(int64_t number);

std::string_view name_of(DType dtype);

constexpr size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::kI16:
    case DType::kU16:
    case DType::kF16:
    case DType::kBF16:
      return 2;
    case DType::kI32:
    case DType::kU32:
    case DType::kF32:
    case DType::kC32:
      return 4;
    case DType::kI64:
    case DType::kF64:
    case DType::kC64:
      return 8;
    case DType::kC128:
      return 16;
    default:
      return 1;
  }
}

constexpr bool is_complex(DType dtype) { return dtype >= DType::kC32 && dtype <= DType::kC128; }

constexpr bool is_floating(DType dtype) {
  return (dtype >= DType::kF16 && dtype <= DType::kF64) || dtype == DType::kBF16 || dtype == DType::kF8E5M2 ||
         dtype == DType::kF8E4M3;
}

// Integers and bool.
constexpr bool is_integral(DType dtype) { return !is_floating(dtype) && !is_complex(dtype); }

// The floating types whose every value is an f32, so that f32 kernels serve them.
constexpr bool fits_f32(DType dtype) { return is_floating(dtype) && dtype != DType::kF64; }

// The type of a complex type's parts; any other type itself.
constexpr DType real_part_of(DType dtype) {
  return is_complex(dtype) ? static_cast<DType>(static_cast<int>(dtype) - 3) : dtype;
}

// torch.promote_types.
DType promote(DType a, DType b);

}  // namespace bpte

template <>
struct fmt::formatter<bpte::DType> : fmt::formatter<fmt::string_view> {
  fmt::appender format(bpte::DType dtype, fmt::format_context& context) const;
};
