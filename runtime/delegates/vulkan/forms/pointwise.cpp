#include <cmath>
#include <limits>

#include "runtime/core/small_floats.h"
#include "runtime/delegates/vulkan/forms/forms.h"
#include "runtime/delegates/vulkan/forms/gemm.h"

namespace bpte::vulkan {
namespace {

using namespace glsl;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Works in the kind of the output's dtype.
void finish(Encoder& encoder, const Call& call, Map work) {
  work.in_integers = is_integral(call.output().dtype);
  call.output_value().tensor = compute_or_fuse(encoder, call.output().dtype, work);
}

Form of_arguments(int function) {
  return [function](Encoder& encoder, const Call& call) {
    Map work{function};
    const std::array operands{&work.a, &work.b, &work.c};
    for (int i = 0; i < call.input_count(); ++i) *operands[i] = call.value(i);
    finish(encoder, call, work);
  };
}

// Argument 1 is the parameter.
Form with_parameter(int function) {
  return [function](Encoder& encoder, const Call& call) {
    finish(encoder, call, {function, call.value(0), {}, {}, call.scalar(1)});
  };
}

// Works in the kind of the operands. As in PyTorch, a number is first narrowed to the tensor's dtype.
Form comparing(int function) {
  return [function](Encoder& encoder, const Call& call) {
    Map work{function, call.value(0), call.input_count() > 1 ? Operand(call.value(1)) : Operand()};
    const double number = work.b.number.real();
    work.in_integers = is_integral(call.tensor(0).dtype) &&
                       (work.b.tensor ? is_integral(work.b.tensor->dtype) : number == std::trunc(number));
    if (call.tensor(0).dtype == DType::kF16) work.b.number = Scalar(double{F16(static_cast<float>(number))});
    call.output_value().tensor = compute(encoder, call.output().dtype, work);
  };
}

template <int kSign>
void add(Encoder& encoder, const Call& call) {
  finish(encoder, call, {kAdd, call.value(0), call.value(1), {}, Scalar(kSign * call.real(2))});
}

void clamp(Encoder& encoder, const Call& call) {
  const bool is_relu = call.input_count() == 1;
  finish(encoder, call,
         {kClamp,
          call.value(0),
          {},
          {},
          Scalar(is_relu ? 0 : call.real_or(1, -kInfinity)),
          Scalar(is_relu ? kInfinity : call.real_or(2, kInfinity))});
}

void gelu(Encoder& encoder, const Call& call) {
  finish(encoder, call, {call.text(1) == "none" ? kGelu : kGeluTanh, call.value(0)});
}

void divide(Encoder& encoder, const Call& call) {
  const int function = !call.has(2) ? kDiv : call.text(2) == "floor" ? kDivFloor : kDivTrunc;
  if (is_integral(call.output().dtype)) {
    const auto raise = [](int64_t) { fail(Fault::kRefused, "integer division by zero: argument 'other' holds 0"); };
    if (call.value(1).is_tensor()) {
      watch(encoder, call.tensor(1), 0, 0, true, raise);
    } else if (call.integer(1) == 0) {
      raise(0);
    }
  }
  finish(encoder, call, {function, call.value(0), call.value(1)});
}

// The same short cuts as the CPU's row takes.
void power(Encoder& encoder, const Call& call) {
  const double exponent = call.real(1);
  if (exponent == -1 && is_floating(call.output().dtype)) return finish(encoder, call, {kDiv, 1.0, call.value(0)});
  const int function = exponent == 2      ? kSquare
                       : exponent == 3    ? kCube
                       : exponent == 0.5  ? kSqrt
                       : exponent == -0.5 ? kRsqrt
                                          : kPow;
  finish(encoder, call, {function, call.value(0), call.value(1)});
}

}  // namespace

void add_pointwise_forms(FormTable& table) {
  table.insert({
      {"aten::abs.out", of_arguments(kAbs)},
      {"aten::neg.out", of_arguments(kNeg)},
      {"aten::cos.out", of_arguments(kCos)},
      {"aten::sin.out", of_arguments(kSin)},
      {"aten::exp.out", of_arguments(kExp)},
      {"aten::log10.out", of_arguments(kLog10)},
      {"aten::sqrt.out", of_arguments(kSqrt)},
      {"aten::rsqrt.out", of_arguments(kRsqrt)},
      {"aten::round.out", of_arguments(kRound)},
      {"aten::tanh.out", of_arguments(kTanh)},
      {"aten::sigmoid.out", of_arguments(kSigmoid)},
      {"aten::gelu.out", gelu},
      {"aten::relu.out", clamp},
      {"aten::hardtanh.out", clamp},
      {"aten::clamp.out", clamp},
      {"aten::leaky_relu.out", with_parameter(kLeakyRelu)},
      {"et_vk::hardshrink", with_parameter(kHardshrink)},
      {"et_vk::hardswish", of_arguments(kHardswish)},
      {"et_vk::swiglu", of_arguments(kSwiglu)},
      {"aten::add.out", add<1>},
      {"aten::add.Scalar_out", add<1>},
      {"aten::sub.out", add<-1>},
      {"aten::sub.Scalar_out", add<-1>},
      {"aten::mul.out", of_arguments(kMul)},
      {"aten::mul.Scalar_out", of_arguments(kMul)},
      {"aten::div.out", of_arguments(kDiv)},
      {"aten::div.Scalar_out", of_arguments(kDiv)},
      {"aten::div.out_mode", divide},
      {"aten::div.Scalar_mode_out", divide},
      {"aten::minimum.out", of_arguments(kMinimum)},
      {"aten::pow.Tensor_Tensor_out", of_arguments(kPow)},
      {"aten::pow.Tensor_Scalar_out", power},
      {"aten::eq.Tensor_out", comparing(kEq)},
      {"aten::lt.Tensor_out", comparing(kLt)},
      {"aten::le.Tensor_out", comparing(kLe)},
      {"aten::gt.Tensor_out", comparing(kGt)},
      {"aten::ge.Tensor_out", comparing(kGe)},
      {"aten::eq.Scalar_out", comparing(kEq)},
      {"aten::ne.Scalar_out", comparing(kNe)},
      {"aten::lt.Scalar_out", comparing(kLt)},
      {"aten::le.Scalar_out", comparing(kLe)},
      {"aten::gt.Scalar_out", comparing(kGt)},
      {"aten::ge.Scalar_out", comparing(kGe)},
      {"aten::logical_not.out", comparing(kEq)},
      {"aten::logical_and.out", comparing(kAnd)},
      {"aten::logical_or.out", comparing(kOr)},
      {"aten::bitwise_and.Tensor_out", of_arguments(kBitAnd)},
      {"aten::bitwise_or.Tensor_out", of_arguments(kBitOr)},
      {"aten::bitwise_not.out", of_arguments(kBitNot)},
      {"aten::where.self_out", of_arguments(kWhere)},
  });
}

}  // namespace bpte::vulkan
