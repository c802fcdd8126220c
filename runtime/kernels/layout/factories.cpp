#include <cmath>
#include <random>

#include "runtime/core/copy.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/staging.h"

// Operators that make a tensor's contents from nothing.
namespace bpte {
namespace {

void shape_from_list(const Call& call) { call.resize(call.integers(0)); }

void fill_with_argument(const Call& call) { fill(call.output(), call.scalar(1)); }

// Empty tensors are zeroed too, so that runs repeat.
void fill_with_zeros(const Call& call) { fill(call.output(), Scalar()); }

struct Range {
  Scalar start;
  Scalar end;
  Scalar step;

  explicit Range(const Call& call)
      : start(call.input_count() == 1 ? Scalar() : call.scalar(0)),
        end(call.scalar(call.input_count() == 1 ? 0 : 1)),
        step(call.input_count() == 1 ? Scalar(int64_t{1}) : call.scalar(2)) {}

  bool is_whole() const { return !start.is_real() && !step.is_real(); }
};

void arange_shape(const Call& call) {
  const Range range(call);
  // The difference is taken in integers where it can be, since large bounds are not exact as doubles.
  const bool exact = range.is_whole() && !range.end.is_real();
  const double span =
      exact ? static_cast<double>(range.end.integer() - range.start.integer()) : range.end.real() - range.start.real();
  const double count = std::ceil(span / range.step.real());
  require(std::isfinite(count) && count >= 0, "step {} does not lead from {} to {}", range.step.real(),
          range.start.real(), range.end.real());
  call.resize({truncate_to_integer(count)});
}

void arange(const Call& call) {
  const Range range(call);
  const int64_t count = call.output().numel();
  if (is_integral(call.output().dtype)) {
    const Output<int64_t> out(call.output());
    for (int64_t i = 0; i < count; ++i) out[i] = range.start.integer() + i * range.step.integer();
  } else {
    const Output<double> out(call.output());
    for (int64_t i = 0; i < count; ++i) out[i] = range.start.real() + static_cast<double>(i) * range.step.real();
  }
}

// PyTorch's stream cannot be reproduced from a .pte, so results are right only in distribution.
std::mt19937_64& generator_of(const Call& call) {
  return call.cached<std::mt19937_64>([&] { return std::make_unique<std::mt19937_64>(call.node().origin); });
}

// With no more bits than the dtype holds, so that rounding never gives 1.
double uniform(std::mt19937_64& generator, DType dtype) {
  const int bits = dtype == DType::kF64 ? 53 : dtype == DType::kF32 ? 24 : dtype == DType::kF16 ? 11 : 8;
  return std::ldexp(static_cast<double>(generator() >> (64 - bits)), -bits);
}

template <bool kNormal>
void random_fill(const Call& call) {
  std::mt19937_64& generator = generator_of(call);
  std::normal_distribution<double> normal;
  const Output<double> out(call.output());
  for (int64_t i = 0; i < call.output().numel(); ++i)
    out[i] = kNormal ? normal(generator) : uniform(generator, call.output().dtype);
}

void random_shape(const Call& call) {
  require_floating(call.output());
  shape_from_list(call);
}

void dropout_shape(const Call& call) {
  require_floating(call.tensor(0));
  require(call.real(1) >= 0 && call.real(1) <= 1, "argument 'p' is {}, not a probability", call.real(1));
  for (const int k : {0, 1}) call.resize(call.tensor(0).sizes, k);
}

void dropout(const Call& call) {
  const double probability = !call.has(2) || call.flag(2) ? call.real(1) : 0;
  const double scale = probability < 1 ? 1 / (1 - probability) : 0;
  const Input<double> input(call.tensor(0));
  const Output<double> out(call.output(0));
  const Output<Bool> mask(call.output(1));
  for (int64_t i = 0; i < call.output().numel(); ++i) {
    const bool kept = uniform(generator_of(call), DType::kF64) >= probability;
    mask[i] = {kept};
    out[i] = input[i] * (kept ? scale : 0);
  }
}

}  // namespace

void add_factory_operators(OperatorTable& table) {
  constexpr std::string_view kSize = "int[] size -> Tensor";
  table.insert(
      table.end(),
      {
          {"aten::full.out", "int[] size, Scalar fill_value -> Tensor", shape_from_list, fill_with_argument},
          {"aten::full_like.out", "Tensor self, Scalar fill_value, int? memory_format -> Tensor", shape_like_input,
           fill_with_argument},
          {"aten::fill.Scalar_out", "Tensor self, Scalar value -> Tensor", shape_like_input, fill_with_argument},
          {"aten::fill.Tensor_out", "Tensor self, Tensor value -> Tensor", shape_like_input,
           [](const Call& call) { copy(call.output(), call.tensor(1)); }},
          {"aten::scalar_tensor.out", "Scalar s -> Tensor", [](const Call& call) { call.resize({}); },
           [](const Call& call) { store_scalar(call.output(), call.scalar(0)); }},
          {"aten::zeros.out", kSize, shape_from_list, fill_with_zeros},
          {"aten::ones.out", kSize, shape_from_list, [](const Call& call) { fill(call.output(), Scalar(true)); }},
          {"aten::empty.out", "int[] size, int? memory_format -> Tensor", shape_from_list, fill_with_zeros},
          {"dim_order_ops::_empty_dim_order.out", "int[] size, int[]? dim_order -> Tensor", shape_from_list,
           fill_with_zeros},
          {"aten::arange.out", "Scalar end -> Tensor", arange_shape, arange},
          {"aten::arange.start_out", "Scalar start, Scalar end, Scalar step -> Tensor", arange_shape, arange},
          {"aten::rand.out", kSize, random_shape, random_fill<false>, nullptr, kImpure},
          {"aten::randn.out", kSize, random_shape, random_fill<true>, nullptr, kImpure},
          {"aten::native_dropout.out", "Tensor input, float p, bool? train -> Tensor, Tensor", dropout_shape, dropout,
           nullptr, kImpure},
      });
}

}  // namespace bpte
