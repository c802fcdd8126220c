#pragma once

#include <string_view>

#include "runtime/graph/backend.h"

namespace bpte {

// The container that XNNPACK and Vulkan blobs share: a header, a FlatBuffer and a region of constants.
class DelegateBlob {
 public:
  // A blob without `magic` is all FlatBuffer. Where that is misaligned, `graph` comes to own a copy.
  DelegateBlob(Bytes blob, std::string_view magic, const WeightFinder& find_weights, Graph& graph);

  Bytes flatbuffer() const { return flatbuffer_; }
  // By key if the offset is all ones, and otherwise from the region.
  Bytes constant(uint64_t offset, uint64_t size, std::string_view key) const;

 private:
  Bytes flatbuffer_;
  Bytes constants_;
  const WeightFinder& find_weights_;
};

}  // namespace bpte
