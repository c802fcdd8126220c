#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "runtime/core/dtype.h"
#include "runtime/core/scalar.h"
#include "runtime/core/small_floats.h"

// The C++ types of tensor elements.
namespace bpte {

// A file can hold any byte where a bool should be, which C++'s own bool may not.
struct Bool {
  uint8_t byte;
};

struct C32 {
  F16 real;
  F16 imaginary;
};

using Complex = std::complex<double>;

template <class T>
inline constexpr bool kIsComplex = std::is_same_v<T, Complex> || std::is_same_v<T, std::complex<float>>;

// Calls visit.template operator()<T>() with the element type of `dtype`.
template <class Visit>
constexpr decltype(auto) visit_element(DType dtype, const Visit& visit) {
  switch (dtype) {
    // clang-format off
    case DType::kU8: return visit.template operator()<uint8_t>();
    case DType::kI8: return visit.template operator()<int8_t>();
    case DType::kI16: return visit.template operator()<int16_t>();
    case DType::kI32: return visit.template operator()<int32_t>();
    case DType::kI64: return visit.template operator()<int64_t>();
    case DType::kU16: return visit.template operator()<uint16_t>();
    case DType::kU32: return visit.template operator()<uint32_t>();
    case DType::kF16: return visit.template operator()<F16>();
    case DType::kBF16: return visit.template operator()<BF16>();
    case DType::kF8E5M2: return visit.template operator()<F8E5M2>();
    case DType::kF8E4M3: return visit.template operator()<F8E4M3>();
    case DType::kF32: return visit.template operator()<float>();
    case DType::kF64: return visit.template operator()<double>();
    case DType::kC32: return visit.template operator()<C32>();
    case DType::kC64: return visit.template operator()<std::complex<float>>();
    case DType::kC128: return visit.template operator()<Complex>();
    default: return visit.template operator()<Bool>();
      // clang-format on
  }
}

// The dtype of a type that kernels compute in.
template <class T>
inline constexpr DType kDTypeOf = std::is_same_v<T, float>     ? DType::kF32
                                  : std::is_same_v<T, double>  ? DType::kF64
                                  : std::is_same_v<T, int64_t> ? DType::kI64
                                  : std::is_same_v<T, int32_t> ? DType::kI32
                                  : std::is_same_v<T, Complex> ? DType::kC128
                                  : std::is_same_v<T, uint8_t> ? DType::kU8
                                                               : DType::kBool;

// As PyTorch casts: integers wrap, reals truncate, complex numbers drop their imaginary part.
template <class To, class From>
constexpr To cast(From from) {
  if constexpr (std::is_same_v<From, Bool>) {
    return cast<To>(static_cast<uint8_t>(from.byte != 0));
  } else if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (std::is_same_v<From, C32>) {
    return cast<To>(std::complex<float>(from.real, from.imaginary));
  } else if constexpr (std::is_class_v<From> && !kIsComplex<From>) {
    return cast<To>(static_cast<float>(from));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {from != From(0)};
  } else if constexpr (std::is_same_v<To, C32>) {
    return {cast<F16>(std::real(from)), cast<F16>(std::imag(from))};
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(from);
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(from));
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(from.real());
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(from));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(truncate_to_integer(from));
  } else {
    return static_cast<To>(from);
  }
}

}  // namespace bpte
