#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/memory.h"

// Writes .bpte files of any shape, sound or not.
namespace bpte::testing {

struct StoredTensor {
  std::vector<float> elements;
  std::vector<int32_t> sizes{static_cast<int32_t>(elements.size())};
  std::vector<uint8_t> dim_order{0};
  int8_t dtype = 6;
};

struct StoredCase {
  std::vector<StoredTensor> inputs;
  std::vector<StoredTensor> expected;
};

struct StoredSuite {
  std::string method;
  std::vector<StoredCase> cases;
};

Buffer write_bundle(const std::vector<StoredSuite>& suites, uint32_t version = 2);

}  // namespace bpte::testing
