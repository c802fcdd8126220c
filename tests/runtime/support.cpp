#include "tests/runtime/support.h"

#include <hwy/targets.h>

#include <cmath>
#include <limits>

#include "runtime/core/copy.h"
#include "runtime/core/threads.h"
#include "runtime/graph/operator.h"
#include "runtime/graph/signature.h"

namespace bpte::testing {
namespace {

constexpr size_t kResultBytes = size_t{1} << 20;

// A few units in the last place of the result, with room for another order of summation.
double tolerance_of(DType dtype) {
  return dtype == DType::kBF16 ? 2e-2 : dtype == DType::kF16 ? 3e-3 : is_integral(dtype) ? 0 : 1e-4;
}

}  // namespace

Dims Random::sizes(int rank, int64_t longest) {
  Dims result;
  for (int d = 0; d < rank; ++d) result.push_back(between(1, 4));
  if (rank > 0) result[between(0, rank - 1)] = between(1, longest);
  return result;
}

Dims Random::order(int rank) {
  Dims result = Dims::iota(rank);
  for (int d = one_in(2) ? 0 : rank - 1; d > 0; --d) std::swap(result[d], result[between(0, d)]);
  return result;
}

ValueId Builder::tensor(DType dtype, const Dims& sizes, bool special) {
  return generated(dtype, sizes, [&] {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (is_integral(dtype))
      return static_cast<double>(random.between(dtype == DType::kBool ? 0 : -9, dtype == DType::kBool ? 1 : 9));
    if (special && random.one_in(40)) return random.pick({std::nan(""), kInfinity, -kInfinity, 0.0, -0.0});
    return random.real();
  });
}

ValueId Builder::generated(DType dtype, const Dims& sizes, const std::function<double()>& next) {
  std::vector<double> contents(sizes.product());
  std::ranges::generate(contents, next);
  return values(dtype, sizes, contents);
}

ValueId Builder::values(DType dtype, const Dims& sizes, const std::vector<double>& contents) {
  REQUIRE(std::ssize(contents) == sizes.product());
  const ValueId id = graph.add_constant(dtype, sizes);
  graph.values[id].set_order(random.order(sizes.size()));
  plain_copy(graph.values[id].tensor, Tensor::contiguous(DType::kF64, sizes, contents.data()));
  return id;
}

ValueId Builder::varying(ValueId constant) {
  graph.values[constant].storage = Storage::kUnplanned;
  return constant;
}

ValueId Builder::result(DType dtype, int rank) {
  Value value = make_tensor_value(dtype, Dims::filled(rank, 1), random.order(rank));
  value.dynamic = true;
  value.capacity = kResultBytes;
  value.tensor.data = graph.owned.emplace_back(kResultBytes).data();
  return graph.add(value);
}

void Builder::add(std::string_view name, std::vector<ValueId> inputs, std::vector<ValueId> outputs) {
  graph.nodes.push_back(
      make_node(name, std::move(inputs), std::move(outputs), static_cast<int32_t>(graph.nodes.size())));
  signature_of(*graph.nodes.back().op).check_inputs(graph, graph.nodes.back().inputs);
}

std::vector<double> Builder::run(bool tuned) {
  const Call call(graph, graph.nodes.back());
  const Action action = plan_call(call, tuned);
  // Whatever a kernel fails to write must not be left over from the last run.
  for (int k = 0; k < call.output_count(); ++k)
    std::fill_n(call.output(k).data, call.output(k).data ? call.output(k).byte_count() : 0, std::byte{0x55});
  if (action) action();
  std::vector<double> all;
  for (int k = 0; k < call.output_count(); ++k) {
    const Value& output = call.output_value(k);
    if (output.unread) continue;
    const std::vector<double> contents =
        output.is_tensor() ? contents_of(output.tensor) : std::vector{output.scalar.real()};
    all.insert(all.end(), contents.begin(), contents.end());
  }
  return all;
}

std::vector<double> contents_of(const Tensor& tensor) {
  const Tensor reals = is_complex(tensor.dtype) ? tensor.as_real_pairs() : tensor;
  std::vector<double> contents(reals.numel());
  plain_copy(Tensor::contiguous(DType::kF64, reals.sizes, contents.data()), reals);
  return contents;
}

std::string difference(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance) {
  if (actual.size() != expected.size()) return fmt::format("{} elements, not {}", actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i], e = expected[i];
    const bool agree = std::isfinite(e) ? std::abs(a - e) <= tolerance * (1 + std::abs(e))
                                        : a == e || (std::isnan(a) && std::isnan(e));
    if (!agree) return fmt::format("element {} is {}, not {}", i, a, e);
  }
  return "";
}

void for_each_simd_target(const std::function<void()>& body) {
  hwy::SetSupportedTargetsForTest(0);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO("target ", std::string(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

void check_tuned_against_reference(int seeds, const std::function<void(Builder&)>& build) {
  for (int seed = 0; seed < seeds; ++seed) {
    set_thread_count(seed < seeds * 7 / 8 ? 1 : 2);
    Builder builder(seed);
    build(builder);
    const Node& node = builder.graph.nodes.back();
    const Tensor& first_output = builder.graph.values[node.outputs[0]].tensor;
    const std::vector<double> expected = builder.run(false);
    INFO(fmt::format("seed {}: {} to {} {}", seed, node.name, first_output.dtype, first_output.sizes));
    for_each_simd_target(
        [&] { CHECK(difference(builder.run(true), expected, tolerance_of(first_output.dtype)) == ""); });
  }
  set_thread_count(1);
}

std::string message_of(Fault fault, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    CHECK_MESSAGE(error.fault() == fault, error.what());
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace bpte::testing
