#include "bundled/surely_close.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bundled/surely_close.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bpte::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Takes whole vectors only.
template <class D, class T>
bool screen_vectors(D d, const T* actual, const T* expected, size_t count, T rtol, T atol) {
  auto all_close = hn::FirstN(d, hn::Lanes(d));
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto a = hn::LoadU(d, actual + i);
    const auto e = hn::LoadU(d, expected + i);
    // Strictly below, so that an infinite difference never fits an infinite bound.
    const auto near = hn::Lt(hn::Abs(hn::Sub(a, e)), hn::MulAdd(hn::Set(d, rtol), hn::Abs(e), hn::Set(d, atol)));
    all_close = hn::And(all_close, hn::Or(hn::Or(near, hn::Eq(a, e)), hn::And(hn::IsNaN(a), hn::IsNaN(e))));
  }
  return hn::AllTrue(d, all_close);
}

template <class T>
bool screen(const T* actual, const T* expected, size_t count, double rtol, double atol) {
  // The margin is wider than the rounding of the difference and the bound.
  const auto narrowed = [](double bound) {
    return static_cast<T>(std::min<double>(bound * (1 - 1e-6), std::numeric_limits<T>::max()));
  };
  const hn::ScalableTag<T> wide;
  const size_t body = count - count % hn::Lanes(wide);
  return screen_vectors(wide, actual, expected, body, narrowed(rtol), narrowed(atol)) &&
         screen_vectors(hn::CappedTag<T, 1>(), actual + body, expected + body, count - body, narrowed(rtol),
                        narrowed(atol));
}

bool screen_f32(const float* actual, const float* expected, size_t count, double rtol, double atol) {
  return screen(actual, expected, count, rtol, atol);
}

bool screen_f64([[maybe_unused]] const double* actual, [[maybe_unused]] const double* expected,
                [[maybe_unused]] size_t count, [[maybe_unused]] double rtol, [[maybe_unused]] double atol) {
#if HWY_HAVE_FLOAT64
  return screen(actual, expected, count, rtol, atol);
#else
  return false;
#endif
}

}  // namespace bpte::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bpte {

HWY_EXPORT(screen_f32);
HWY_EXPORT(screen_f64);

bool surely_close(const float* actual, const float* expected, size_t count, double rtol, double atol) {
  return HWY_DYNAMIC_DISPATCH(screen_f32)(actual, expected, count, rtol, atol);
}

bool surely_close(const double* actual, const double* expected, size_t count, double rtol, double atol) {
  return HWY_DYNAMIC_DISPATCH(screen_f64)(actual, expected, count, rtol, atol);
}

}  // namespace bpte
#endif
