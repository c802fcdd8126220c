#include "runtime/core/dtype.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/core/error.h"

namespace bpte {
namespace {

using enum DType;

constexpr std::array<std::pair<DType, std::string_view>, 17> kNames{{
    {kU8, "u8"},
    {kI8, "i8"},
    {kI16, "i16"},
    {kI32, "i32"},
    {kI64, "i64"},
    {kF16, "f16"},
    {kF32, "f32"},
    {kF64, "f64"},
    {kC32, "complex32"},
    {kC64, "complex64"},
    {kC128, "complex128"},
    {kBool, "bool"},
    {kBF16, "bf16"},
    {kF8E5M2, "f8e5m2"},
    {kF8E4M3, "f8e4m3fn"},
    {kU16, "u16"},
    {kU32, "u32"},
}};

bool is_unsigned(DType dtype) { return dtype == kU8 || dtype == kU16 || dtype == kU32; }

DType promote_integers(DType a, DType b) {
  if (size_of(a) < size_of(b)) std::swap(a, b);
  if (is_unsigned(a) == is_unsigned(b) || (!is_unsigned(a) && size_of(a) > size_of(b))) return a;
  return size_of(a) == 1 ? kI16 : size_of(a) == 2 ? kI32 : kI64;
}

}  // namespace

DType dtype_from_file(int64_t number) {
  constexpr int64_t kQInt8 = 12, kQUInt8 = 13, kQInt32 = 14, kQUInt4x2 = 16, kLastKnown = 45;
  if (number == kQInt8) return kI8;
  if (number == kQUInt8 || number == kQUInt4x2) return kU8;
  if (number == kQInt32) return kI32;
  for (const auto& [dtype, name] : kNames) {
    if (static_cast<int64_t>(dtype) == number) return dtype;
  }
  verify(number >= 0 && number <= kLastKnown, "{} is not a scalar type", number);
  fail(Fault::kUnsupported, "PyTorch scalar type {} is not supported", number);
}

std::string_view name_of(DType dtype) {
  return std::ranges::find(kNames, dtype, &std::pair<DType, std::string_view>::first)->second;
}

DType promote(DType a, DType b) {
  if (a == b || b == kBool) return a;
  if (a == kBool) return b;
  if (is_complex(a) || is_complex(b)) {
    const DType part = promote(real_part_of(a), real_part_of(b));
    return part == kF64 ? kC128 : part == kF16 ? kC32 : kC64;
  }
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (!is_floating(a)) return promote_integers(a, b);
  return size_of(a) == size_of(b) ? kF32 : size_of(a) > size_of(b) ? a : b;
}

}  // namespace bpte

fmt::appender fmt::formatter<bpte::DType>::format(bpte::DType dtype, fmt::format_context& context) const {
  return formatter<fmt::string_view>::format(bpte::name_of(dtype), context);
}
