#include "tests/support/bundle_writer.h"

#include "bundle_file_generated.h"

namespace bpte::testing {

namespace file = bundle_file;
using flatbuffers::Offset;

Buffer write_bundle(const std::vector<StoredSuite>& suites, uint32_t version) {
  flatbuffers::FlatBufferBuilder builder;
  const auto write_values = [&](const std::vector<StoredTensor>& tensors) {
    std::vector<Offset<file::Value>> values;
    for (const StoredTensor& tensor : tensors) {
      const auto* first = reinterpret_cast<const uint8_t*>(tensor.elements.data());
      const std::vector<uint8_t> data(first, first + tensor.elements.size() * sizeof(float));
      const auto stored = file::CreateTensorDirect(builder, tensor.dtype, &tensor.sizes, &data, &tensor.dim_order);
      values.push_back(file::CreateValue(builder, file::Content::Tensor, stored.Union()));
    }
    return builder.CreateVector(values);
  };
  std::vector<Offset<file::Suite>> stored_suites;
  for (const StoredSuite& suite : suites) {
    std::vector<Offset<file::Case>> cases;
    cases.reserve(suite.cases.size());
    for (const StoredCase& each : suite.cases) {
      cases.push_back(file::CreateCase(builder, write_values(each.inputs), write_values(each.expected)));
    }
    stored_suites.push_back(file::CreateSuiteDirect(builder, suite.method.c_str(), &cases));
  }
  const std::vector<uint8_t> program(8);
  file::FinishRootBuffer(builder, file::CreateRootDirect(builder, version, &stored_suites, &program));
  return Buffer(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize())));
}

}  // namespace bpte::testing
