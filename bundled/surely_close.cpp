#include "bundled/surely_close.h"

#include <algorithm>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bundled/surely_close.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bpte::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D, class Stored>
auto load_widened(D d, const Stored* from) {
  if constexpr (std::is_same_v<Stored, hn::TFromD<D>>) {
    return hn::LoadU(d, from);
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Stored, D>(), from));
  }
}

// Takes whole vectors only.
template <class D, class Stored, class T>
bool screen_vectors(D d, const Stored* actual, const Stored* expected, size_t count, T rtol, T atol) {
  auto all_close = hn::FirstN(d, hn::Lanes(d));
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto a = load_widened(d, actual + i);
    const auto e = load_widened(d, expected + i);
    // Strictly below, so that an infinite difference never fits an infinite bound.
    auto near = hn::Lt(hn::Abs(hn::Sub(a, e)), hn::MulAdd(hn::Set(d, rtol), hn::Abs(e), hn::Set(d, atol)));
    if constexpr (std::is_same_v<Stored, hwy::float16_t>) {
      // Without hardware for it, Highway widens infinities and NaN to numbers from 65536 up.
      near = hn::And(near, hn::Lt(hn::Max(hn::Abs(a), hn::Abs(e)), hn::Set(d, 65536)));
    }
    all_close = hn::And(all_close, hn::Or(hn::Or(near, hn::Eq(a, e)), hn::And(hn::IsNaN(a), hn::IsNaN(e))));
  }
  return hn::AllTrue(d, all_close);
}

template <class Stored, class T>
bool screen_as(const void* actual, const void* expected, size_t count, double rtol, double atol) {
  // The margin is wider than the rounding of the difference and the bound.
  const auto narrowed = [](double bound) {
    return static_cast<T>(std::min<double>(bound * (1 - 1e-6), std::numeric_limits<T>::max()));
  };
  const auto* a = static_cast<const Stored*>(actual);
  const auto* e = static_cast<const Stored*>(expected);
  const hn::ScalableTag<T> wide;
  const size_t body = count - count % hn::Lanes(wide);
  return screen_vectors(wide, a, e, body, narrowed(rtol), narrowed(atol)) &&
         screen_vectors(hn::CappedTag<T, 1>(), a + body, e + body, count - body, narrowed(rtol), narrowed(atol));
}

bool screen(DType dtype, const void* actual, const void* expected, size_t count, double rtol, double atol) {
  if (dtype == DType::kF32) return screen_as<float, float>(actual, expected, count, rtol, atol);
  if (dtype == DType::kF16) return screen_as<hwy::float16_t, float>(actual, expected, count, rtol, atol);
  if (dtype == DType::kBF16) return screen_as<hwy::bfloat16_t, float>(actual, expected, count, rtol, atol);
#if HWY_HAVE_FLOAT64
  if (dtype == DType::kF64) return screen_as<double, double>(actual, expected, count, rtol, atol);
#endif
  return false;
}

}  // namespace bpte::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bpte {

HWY_EXPORT(screen);

bool surely_close(DType dtype, const void* actual, const void* expected, size_t count, double rtol, double atol) {
  return HWY_DYNAMIC_DISPATCH(screen)(dtype, actual, expected, count, rtol, atol);
}

}  // namespace bpte
#endif
