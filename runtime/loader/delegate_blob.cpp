#include "runtime/loader/delegate_blob.h"

#include <limits>

#include "runtime/loader/flatbuffer_access.h"

namespace bpte {

DelegateBlob::DelegateBlob(Bytes blob, std::string_view magic, const WeightFinder& find_weights, Graph& graph)
    : flatbuffer_(blob), find_weights_(find_weights) {
  if (flat::has_tag(blob, 4, magic)) {
    flatbuffer_ =
        checked_slice(blob, flat::read_at<uint32_t>(blob, 10), flat::read_at<uint32_t>(blob, 14), "the blob's graph");
    const auto size = flat::read_at<uint64_t>(blob, 22);
    if (size != 0)
      constants_ = checked_slice(blob, flat::read_at<uint32_t>(blob, 18), size, "the blob's constant region");
  }
  flatbuffer_ = {graph.aligned(flatbuffer_, DType::kI64), flatbuffer_.size()};
}

Bytes DelegateBlob::constant(uint64_t offset, uint64_t size, std::string_view key) const {
  if (offset == std::numeric_limits<uint64_t>::max()) return find_weights_(key);
  return checked_slice(constants_, offset, size, "a constant");
}

}  // namespace bpte
