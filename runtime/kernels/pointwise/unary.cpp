#include <cmath>

#include "runtime/kernels/pointwise/driver.h"

namespace bpte {
namespace {

using enum simd::Function;

constexpr unsigned kInexact = kReals | kComplexes;

// Integers are their own rounding.
template <class Round>
constexpr Math rounding(Round /*stateless*/, simd::Function vector) {
  return math<1, kOrdered>(
      [](auto x) {
        if constexpr (std::is_integral_v<decltype(x)>) {
          return x;
        } else {
          return Round{}(x);
        }
      },
      vector);
}

template <class T>
T expm1_of(T x) {
  if constexpr (kIsComplex<T>) {
    const double half_sine = std::sin(x.imag() / 2);
    return {std::expm1(x.real()) * std::cos(x.imag()) - 2 * half_sine * half_sine,
            std::exp(x.real()) * std::sin(x.imag())};
  } else {
    return std::expm1(x);
  }
}

template <class T>
T log1p_of(T x) {
  if constexpr (kIsComplex<T>) {
    return std::log(1.0 + x);
  } else {
    return std::log1p(x);
  }
}

template <class T>
T log2_of(T x) {
  if constexpr (kIsComplex<T>) {
    return std::log(x) / std::log(2.0);
  } else {
    return std::log2(x);
  }
}

template <class T>
T abs_of(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x < 0 ? -x : x;
  } else {
    return std::abs(x);
  }
}

template <class T>
T round_to_decimals(T x, T decimals) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    const auto power = static_cast<T>(std::pow(10.0, std::abs(static_cast<double>(decimals))));
    return decimals < 0 ? std::nearbyint(x / power) * power : std::nearbyint(x * power) / power;
  }
}

Choice choose_logit(const Call& call) {
  if (!call.has(1) || call.real(1) < 0) return {math<1, kReals>([](auto x) { return std::log(x / (1 - x)); })};
  return {math<2, kReals>([](auto x, auto eps) {
    const auto kept = x < eps ? eps : x > 1 - eps ? 1 - eps : x;
    return std::log(kept / (1 - kept));
  })};
}

}  // namespace

void add_unary_operators(OperatorTable& table) {
  const auto add = [&](std::string_view name, const Math& maths) { table.push_back(pointwise(name, kUnary, maths)); };
  add("aten::abs.out", comparing(math<1, kAllKinds>([](auto x) { return abs_of(x); }, kAbs)));
  add("aten::neg.out", math<1, kAllKinds>([](auto x) { return -x; }, kNeg));
  add("aten::sign.out", math<1, kOrdered>([](auto x) { return (x > 0) - (x < 0); }));
  add("aten::reciprocal.out", math<1, kInexact>([](auto x) { return decltype(x)(1) / x; }, kReciprocal));
  add("aten::sqrt.out", math<1, kInexact>([](auto x) { return std::sqrt(x); }, kSqrt));
  add("aten::rsqrt.out", math<1, kInexact>([](auto x) { return decltype(x)(1) / std::sqrt(x); }, kRsqrt));
  add("aten::floor.out", rounding([](auto x) { return std::floor(x); }, kFloor));
  add("aten::ceil.out", rounding([](auto x) { return std::ceil(x); }, kCeil));
  add("aten::trunc.out", rounding([](auto x) { return std::trunc(x); }, kTrunc));
  add("aten::round.out", rounding([](auto x) { return std::nearbyint(x); }, kRound));
  add("aten::exp.out", math<1, kInexact>([](auto x) { return std::exp(x); }, kExp));
  add("aten::expm1.out", math<1, kInexact>([](auto x) { return expm1_of(x); }, kExpm1));
  add("aten::log.out", math<1, kInexact>([](auto x) { return std::log(x); }, kLog));
  add("aten::log1p.out", math<1, kInexact>([](auto x) { return log1p_of(x); }, kLog1p));
  add("aten::log2.out", math<1, kInexact>([](auto x) { return log2_of(x); }, kLog2));
  add("aten::log10.out", math<1, kInexact>([](auto x) { return std::log10(x); }, kLog10));
  add("aten::sin.out", math<1, kInexact>([](auto x) { return std::sin(x); }, kSin));
  add("aten::cos.out", math<1, kInexact>([](auto x) { return std::cos(x); }, kCos));
  add("aten::tan.out", math<1, kInexact>([](auto x) { return std::tan(x); }));
  add("aten::asin.out", math<1, kInexact>([](auto x) { return std::asin(x); }));
  add("aten::acos.out", math<1, kInexact>([](auto x) { return std::acos(x); }));
  add("aten::atan.out", math<1, kInexact>([](auto x) { return std::atan(x); }));
  add("aten::sinh.out", math<1, kInexact>([](auto x) { return std::sinh(x); }));
  add("aten::cosh.out", math<1, kInexact>([](auto x) { return std::cosh(x); }));
  add("aten::tanh.out", math<1, kInexact>([](auto x) { return std::tanh(x); }, kTanh));
  add("aten::asinh.out", math<1, kInexact>([](auto x) { return std::asinh(x); }));
  add("aten::acosh.out", math<1, kInexact>([](auto x) { return std::acosh(x); }));
  add("aten::atanh.out", math<1, kInexact>([](auto x) { return std::atanh(x); }));
  add("aten::erf.out", math<1, kReals>([](auto x) { return std::erf(x); }, kErf));
  add("aten::_conj_physical.out", math<1, kComplexes>([](auto x) { return std::conj(x); }));
  table.push_back(
      not_in_stock(pointwise("aten::erfc.out", kUnary, math<1, kReals>([](auto x) { return std::erfc(x); }))));
  table.push_back(not_in_stock(
      pointwise("aten::exp2.out", kUnary, math<1, kInexact>([]<class T>(T x) { return std::pow(T(2), x); }))));
  table.push_back(pointwise("aten::logit.out", "Tensor self, float? eps -> Tensor", choose_logit));
  table.push_back(not_in_stock(pointwise("aten::round.decimals_out", "Tensor self, int decimals -> Tensor",
                                         math<2, kOrdered>([](auto x, auto n) { return round_to_decimals(x, n); }))));
}

}  // namespace bpte
