#include <cmath>

#include "runtime/kernels/pointwise/driver.h"

namespace bpte {
namespace {

using enum simd::Function;

template <class T>
bool truth(T x) {
  return x != T(0);
}

constexpr Math kLogicalNot = comparing(math<1, kAllKinds>([](auto x) { return !truth(x); }, kNot));
constexpr Math kSelect = math<3, kAllKinds>([](auto when, auto a, auto b) { return truth(when) ? a : b; }, kWhere);

// A count past the width shifts everything out. The narrowing store does that for narrower types.
int64_t shift_left(int64_t x, int64_t count) {
  return count < 0 || count > 63 ? 0 : static_cast<int64_t>(static_cast<uint64_t>(x) << count);
}

int64_t shift_right(int64_t x, int64_t count) { return x >> (count < 0 || count > 63 ? 63 : count); }

constexpr Math kShiftLeft = math<2, kIntegers>([](auto a, auto b) { return shift_left(a, b); });
constexpr Math kShiftRight = math<2, kIntegers>([](auto a, auto b) { return shift_right(a, b); });

Choice choose_bitwise_not(const Call& call) {
  return {call.output().dtype == DType::kBool ? kLogicalNot : math<1, kIntegers>([](auto x) { return ~x; })};
}

}  // namespace

void add_logic_operators(OperatorTable& table) {
  const auto add_both = [&](std::string_view tensor_name, std::string_view scalar_name, const Math& maths) {
    table.push_back(pointwise(tensor_name, kBinary, maths));
    table.push_back(pointwise(scalar_name, kWithScalar, maths));
  };
  add_both("aten::eq.Tensor_out", "aten::eq.Scalar_out",
           comparing(math<2, kAllKinds>([](auto a, auto b) { return a == b; }, kEq)));
  add_both("aten::ne.Tensor_out", "aten::ne.Scalar_out",
           comparing(math<2, kAllKinds>([](auto a, auto b) { return a != b; }, kNe)));
  add_both("aten::lt.Tensor_out", "aten::lt.Scalar_out",
           comparing(math<2, kOrdered>([](auto a, auto b) { return a < b; }, kLt)));
  add_both("aten::le.Tensor_out", "aten::le.Scalar_out",
           comparing(math<2, kOrdered>([](auto a, auto b) { return a <= b; }, kLe)));
  add_both("aten::gt.Tensor_out", "aten::gt.Scalar_out",
           comparing(math<2, kOrdered>([](auto a, auto b) { return a > b; }, kGt)));
  add_both("aten::ge.Tensor_out", "aten::ge.Scalar_out",
           comparing(math<2, kOrdered>([](auto a, auto b) { return a >= b; }, kGe)));
  const auto add_all = [&](std::string_view tensor_name, std::string_view scalar_name, std::string_view reversed_name,
                           const Math& maths) {
    add_both(tensor_name, scalar_name, maths);
    table.push_back(not_in_stock(pointwise(reversed_name, "Scalar self, Tensor other -> Tensor", maths)));
  };
  add_all("aten::bitwise_and.Tensor_out", "aten::bitwise_and.Scalar_out", "aten::bitwise_and.Scalar_Tensor_out",
          math<2, kIntegers>([](auto a, auto b) { return a & b; }));
  add_all("aten::bitwise_or.Tensor_out", "aten::bitwise_or.Scalar_out", "aten::bitwise_or.Scalar_Tensor_out",
          math<2, kIntegers>([](auto a, auto b) { return a | b; }));
  add_all("aten::bitwise_xor.Tensor_out", "aten::bitwise_xor.Scalar_out", "aten::bitwise_xor.Scalar_Tensor_out",
          math<2, kIntegers>([](auto a, auto b) { return a ^ b; }));
  add_all("aten::bitwise_left_shift.Tensor_out", "aten::bitwise_left_shift.Tensor_Scalar_out",
          "aten::bitwise_left_shift.Scalar_Tensor_out", kShiftLeft);
  add_all("aten::bitwise_right_shift.Tensor_out", "aten::bitwise_right_shift.Tensor_Scalar_out",
          "aten::bitwise_right_shift.Scalar_Tensor_out", kShiftRight);

  table.insert(
      table.end(),
      {
          not_in_stock(pointwise("aten::__lshift__.Tensor_out", kBinary, kShiftLeft)),
          not_in_stock(pointwise("aten::__lshift__.Scalar_out", kWithScalar, kShiftLeft)),
          not_in_stock(pointwise("aten::__rshift__.Tensor_out", kBinary, kShiftRight)),
          not_in_stock(pointwise("aten::__rshift__.Scalar_out", kWithScalar, kShiftRight)),
          pointwise("aten::bitwise_not.out", kUnary, choose_bitwise_not),
          pointwise("aten::logical_not.out", kUnary, kLogicalNot),
          pointwise("aten::logical_and.out", kBinary,
                    comparing(math<2, kAllKinds>([](auto a, auto b) { return truth(a) && truth(b); }, kAnd))),
          pointwise("aten::logical_or.out", kBinary,
                    comparing(math<2, kAllKinds>([](auto a, auto b) { return truth(a) || truth(b); }, kOr))),
          pointwise("aten::logical_xor.out", kBinary,
                    comparing(math<2, kAllKinds>([](auto a, auto b) { return truth(a) != truth(b); }))),
          pointwise("aten::isnan.out", kUnary, comparing(math<1, kAllKinds>([](auto x) { return is_nan(x); }))),
          pointwise("aten::isinf.out", kUnary, comparing(math<1, kAllKinds>([](auto x) {
                      return std::isinf(std::real(x)) || std::isinf(std::imag(x));
                    }))),
          pointwise("aten::where.self_out", "Tensor condition, Tensor self, Tensor other -> Tensor", kSelect),
          pointwise("aten::masked_fill.Scalar_out", "Tensor self, Tensor mask, Scalar value -> Tensor",
                    Choice{kSelect, {1, 2, 0}}),
      });
}

}  // namespace bpte
