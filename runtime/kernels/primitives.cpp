#include <cmath>
#include <functional>

#include "runtime/core/copy.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/pointwise/division.h"

// Arithmetic on sizes and other Python numbers.
namespace bpte {
namespace {

using Function = Scalar (*)(const Call&);

Operator primitive(std::string_view name, std::string_view signature, Function function) {
  return {name, signature, nullptr, [function](const Call& call) { call.output_value().scalar = function(call); }};
}

// In integers if both operands are, and otherwise in doubles.
template <class Maths>
Operator binary(std::string_view name, Maths /*stateless*/) {
  return primitive(name, "Scalar a, Scalar b -> Scalar", [](const Call& call) {
    const bool is_real = call.scalar(0).is_real() || call.scalar(1).is_real();
    return is_real ? Scalar(Maths{}(call.real(0), call.real(1))) : Scalar(Maths{}(call.integer(0), call.integer(1)));
  });
}

template <class Round>
Operator to_integer(std::string_view name, Round /*stateless*/) {
  return primitive(name, "Scalar a -> Scalar", [](const Call& call) {
    if (!call.scalar(0).is_real()) return Scalar(call.integer(0));
    const double rounded = Round{}(call.real(0));
    require(std::abs(rounded) < 0x1p63, "argument 'a' is {}, which is no integer", call.real(0));
    return Scalar(static_cast<int64_t>(rounded));
  });
}

Scalar size_of_dim(const Call& call) {
  require(call.tensor(0).rank() > 0, "a 0-d tensor has no sizes");
  return Scalar(call.tensor(0).sizes[call.dim(1, call.tensor(0).rank())]);
}

Scalar only_element(const Call& call) {
  require_not_complex(call.tensor(0));
  require(call.tensor(0).numel() > 0, "argument 'self' is empty");
  return first_element(call.tensor(0));
}

}  // namespace

void add_primitive_operators(OperatorTable& table) {
  constexpr std::string_view kOne = "Scalar a -> Scalar";
  // The expected outputs come from Python, so these floor where the stock runtime's `.int` forms and mod truncate.
  const auto quotient = [](auto a, auto b) { return floored_quotient(a, b); };
  const auto modulo = [](auto a, auto b) { return floored_remainder(a, b); };
  const auto truncate = [](double a) { return std::trunc(a); };
  table.insert(
      table.end(),
      {
          primitive("aten::sym_size.int", "Tensor self, int dim -> Scalar", size_of_dim),
          primitive("aten::sym_numel", "Tensor self -> Scalar",
                    [](const Call& call) { return Scalar(call.tensor(0).numel()); }),
          primitive("aten::_local_scalar_dense", "Tensor self -> Scalar", only_element),
          binary("executorch_prim::add.Scalar", std::plus<>()),
          binary("executorch_prim::sub.Scalar", std::minus<>()),
          binary("executorch_prim::mul.Scalar", std::multiplies<>()),
          binary("executorch_prim::truediv.Scalar",
                 [](auto a, auto b) { return static_cast<double>(a) / static_cast<double>(b); }),
          binary("executorch_prim::floordiv.Scalar", quotient),
          binary("executorch_prim::floordiv.int", quotient),
          binary("executorch_prim::mod.Scalar", modulo),
          binary("executorch_prim::mod.int", modulo),
          binary("executorch_prim::eq.Scalar", std::equal_to<>()),
          binary("executorch_prim::gt.Scalar", std::greater<>()),
          binary("executorch_prim::lt.Scalar", std::less<>()),
          binary("executorch_prim::ge.Scalar", std::greater_equal<>()),
          binary("executorch_prim::le.Scalar", std::less_equal<>()),
          binary("executorch_prim::sym_max.Scalar", [](auto a, auto b) { return a < b ? b : a; }),
          binary("executorch_prim::sym_min.Scalar", [](auto a, auto b) { return b < a ? b : a; }),
          primitive("executorch_prim::neg.Scalar", kOne,
                    [](const Call& call) {
                      return call.scalar(0).is_real() ? Scalar(-call.real(0)) : Scalar(-call.integer(0));
                    }),
          primitive("executorch_prim::sym_float.Scalar", kOne, [](const Call& call) { return Scalar(call.real(0)); }),
          primitive("executorch_prim::sym_not.Scalar", kOne, [](const Call& call) { return Scalar(!call.flag(0)); }),
          primitive("executorch_prim::sym_ite.Scalar", "Scalar condition, Scalar a, Scalar b -> Scalar",
                    [](const Call& call) { return call.scalar(call.flag(0) ? 1 : 2); }),
          to_integer("executorch_prim::sym_int.Scalar", truncate),
          to_integer("executorch_prim::trunc.Scalar", truncate),
          to_integer("executorch_prim::ceil.Scalar", [](double a) { return std::ceil(a); }),
          to_integer("executorch_prim::round.Scalar", [](double a) { return std::nearbyint(a); }),
      });
}

}  // namespace bpte
