#include "runtime/core/convert.h"

#include <algorithm>

#include "runtime/core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bpte::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// How many leading elements the CPU's own f16 instructions converted. Highway's stand-in for them, on other
// targets, mishandles infinities and NaN.
template <class To, class From>
HWY_INLINE int64_t convert_natively([[maybe_unused]] To* to, [[maybe_unused]] const From* from,
                                    [[maybe_unused]] int64_t count) {
  int64_t i = 0;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> half;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  if constexpr (std::is_same_v<To, float> && std::is_same_v<From, F16>) {
    for (; i + lanes <= count; i += lanes) {
      hn::StoreU(hn::PromoteTo(d, hn::LoadU(half, reinterpret_cast<const hwy::float16_t*>(from + i))), d, to + i);
    }
  } else if constexpr (std::is_same_v<To, F16> && std::is_same_v<From, float>) {
    for (; i + lanes <= count; i += lanes) {
      hn::StoreU(hn::DemoteTo(half, hn::LoadU(d, from + i)), half, reinterpret_cast<hwy::float16_t*>(to + i));
    }
  }
#endif
  return i;
}

// The compiler vectorises the dense loops for each target.
template <class To, class From>
void convert(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count) {
  auto* target = static_cast<To*>(to);
  const auto* source = static_cast<const From*>(from);
  if (to_stride == 1 && from_stride == 1) {
    for (int64_t i = convert_natively(target, source, count); i < count; ++i) target[i] = cast<To>(source[i]);
  } else if (to_stride == 1 && from_stride == 0) {
    const To value = cast<To>(*source);
    for (int64_t i = 0; i < count; ++i) target[i] = value;
  } else {
    for (int64_t i = 0; i < count; ++i) target[i * to_stride] = cast<To>(source[i * from_stride]);
  }
}

template <class Hub, class Other>
Converter either_way(bool to_hub) {
  return to_hub ? convert<Hub, Other> : convert<Other, Hub>;
}

// Covers the types that kernels compute in, f32 and i64, with those that they stand in for.
Converter find_converter(DType to, DType from) {
  using enum DType;
  const auto is = [&](DType a, DType b) { return (to == a && from == b) || (to == b && from == a); };
  if (is(kF32, kF32)) return convert<float, float>;
  if (is(kF32, kF16)) return either_way<float, F16>(to == kF32);
  if (is(kF32, kBF16)) return either_way<float, BF16>(to == kF32);
  if (is(kF32, kF64)) return either_way<float, double>(to == kF32);
  if (is(kF32, kBool)) return either_way<float, Bool>(to == kF32);
  if (to == kF32 && from == kU8) return convert<float, uint8_t>;
  if (to == kF32 && from == kI8) return convert<float, int8_t>;
  if (to == kF32 && from == kI32) return convert<float, int32_t>;
  if (is(kI64, kI64)) return convert<int64_t, int64_t>;
  if (is(kI64, kI32)) return either_way<int64_t, int32_t>(to == kI64);
  if (is(kI64, kU8)) return either_way<int64_t, uint8_t>(to == kI64);
  if (is(kI64, kBool)) return either_way<int64_t, Bool>(to == kI64);
  return plain_converter(to, from);
}

}  // namespace bpte::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bpte::simd {
HWY_EXPORT(find_converter);

Converter dispatch_converter(DType to, DType from) { return HWY_DYNAMIC_DISPATCH(find_converter)(to, from); }
}  // namespace bpte::simd

bpte::Converter bpte::converter(DType to, DType from) { return simd::dispatch_converter(to, from); }
#endif
