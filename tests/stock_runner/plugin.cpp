// Registers an operator with the stock runtime, as a user's library would. Its kernel aborts on one test input.
#include <executorch/runtime/kernel/operator_registry.h>

#include <algorithm>
#include <vector>

namespace {

using namespace executorch::runtime;

void median(KernelRuntimeContext& /*context*/, Span<EValue*> arguments) {
  const auto& input = arguments[0]->toTensor();
  std::vector<float> values(input.const_data_ptr<float>(), input.const_data_ptr<float>() + input.numel());
  std::ranges::sort(values);
  ET_CHECK_MSG(values[0] != 2, "this median cannot start at 2");
  *arguments[1]->toTensor().mutable_data_ptr<float>() = values[(values.size() - 1) / 2];
}

[[maybe_unused]] const Error registered = register_kernel(Kernel("aten::median.out", median));

}  // namespace
