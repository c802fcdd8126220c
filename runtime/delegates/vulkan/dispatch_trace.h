#pragma once

#include <span>
#include <vector>

#include "runtime/delegates/vulkan/encoder.h"
#include "runtime/trace/tracer.h"

namespace bpte::vulkan {

// Times the dispatches of one recording by the GPU's own clock. On a queue without timestamps it does nothing.
class DispatchTrace {
 public:
  // The values of `graph` have the shapes that the dispatches are for.
  DispatchTrace(Gpu& gpu, const Graph& graph, std::span<const Dispatch* const> dispatches);

  // Record one before the first dispatch, and one after each.
  void record_timestamp(VkCommandBuffer commands);
  // Call as soon as the commands have run: the last dispatch is taken to end now.
  void note_finish() { finished_at_ = Tracer::now(); }
  // Dispatches can overlap, so each gets the time from the end of the one before it to its own.
  void add_spans(Tracer& tracer, int32_t instruction);

 private:
  VkDevice device_;
  double nanoseconds_per_tick_;
  uint32_t valid_bits_;
  Owned<VkQueryPool, &vkDestroyQueryPool> pool_;
  uint32_t recorded_ = 0;
  std::vector<uint64_t> ticks_;
  std::vector<TraceSite> sites_;
  std::vector<SiteId> site_ids_;
  uint64_t finished_at_ = 0;
};

}  // namespace bpte::vulkan
