#include "daemon/executorch/stock_values.h"

namespace bpte {

Argument argument_of(const stock::EValue& value) {
  if (value.isInt()) return Scalar(value.toInt());
  if (value.isDouble()) return Scalar(value.toDouble());
  if (value.isBool()) return Scalar(value.toBool());
  if (value.isString()) return value.toString();
  if (!value.isTensor()) return {};
  const auto& tensor = value.toTensor();
  require(tensor.const_data_ptr() != nullptr || tensor.numel() == 0, "the stock runtime gave a tensor without data");
  return Tensor{dtype_from_file(static_cast<int64_t>(tensor.scalar_type())),
                {tensor.sizes().begin(), tensor.sizes().end()},
                {tensor.strides().begin(), tensor.strides().end()},
                static_cast<std::byte*>(tensor.mutable_data_ptr())};
}

}  // namespace bpte
