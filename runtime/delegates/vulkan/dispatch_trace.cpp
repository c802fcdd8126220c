#include "runtime/delegates/vulkan/dispatch_trace.h"

#include <algorithm>
#include <set>

#include "runtime/trace/node_site.h"

namespace bpte::vulkan {

DispatchTrace::DispatchTrace(Gpu& gpu, const Graph& graph, std::span<const Dispatch* const> dispatches)
    : device_(gpu.device()), ticks_(dispatches.size() + 1) {
  const PhysicalGpu& physical = gpu.physical();
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(physical.handle, &properties);
  nanoseconds_per_tick_ = properties.limits.timestampPeriod;
  const auto families = enumerate<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, physical.handle);
  valid_bits_ = families[physical.compute_family].timestampValidBits;
  if (valid_bits_ == 0) return;
  const VkQueryPoolCreateInfo info{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0, VK_QUERY_TYPE_TIMESTAMP,
                                   static_cast<uint32_t>(ticks_.size())};
  pool_ = {device_, vkCreateQueryPool, info, "make room for timestamps"};

  std::set<const Node*> counted;
  for (const Dispatch* dispatch : dispatches) {
    const Node& node = *dispatch->nodes.front();
    TraceSite& site = sites_.emplace_back(site_of(graph, node, TraceSite::Kind::kGpuDispatch));
    site.node = node.origin;
    if (!counted.insert(&node).second) site.flops = 0;
    for (const Node* fused : dispatch->nodes) {
      if (fused->origin != node.origin) site.fused.push_back({fused->origin, fused->name});
    }
  }
}

void DispatchTrace::record_timestamp(VkCommandBuffer commands) {
  if (valid_bits_ == 0) return;
  if (recorded_ == 0) vkCmdResetQueryPool(commands, pool_.get(), 0, static_cast<uint32_t>(ticks_.size()));
  vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_.get(), recorded_++);
}

void DispatchTrace::add_spans(Tracer& tracer, int32_t instruction) {
  if (valid_bits_ == 0) return;
  for (TraceSite& site : std::span(sites_).subspan(site_ids_.size())) {
    site.instruction = instruction;
    site_ids_.push_back(tracer.define(site));
  }
  check(vkGetQueryPoolResults(device_, pool_.get(), 0, recorded_, ticks_.size() * sizeof(uint64_t), ticks_.data(),
                              sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "give its timestamps");
  const auto on_cpu_clock = [&](uint64_t tick) {
    // The counter wraps round at its valid bits, and a later stamp may read a little before an earlier one.
    const int unused_bits = 64 - static_cast<int>(valid_bits_);
    const int64_t before_last = static_cast<int64_t>((ticks_.back() - tick) << unused_bits) >> unused_bits;
    const double nanoseconds = static_cast<double>(before_last) * nanoseconds_per_tick_;
    return finished_at_ - static_cast<uint64_t>(std::clamp(nanoseconds, 0.0, static_cast<double>(finished_at_) / 2));
  };
  uint64_t start = on_cpu_clock(ticks_[0]);
  for (size_t i = 0; i < site_ids_.size(); ++i) {
    const uint64_t end = std::max(start, on_cpu_clock(ticks_[i + 1]));
    tracer.span(site_ids_[i], start, end);
    start = end;
  }
}

}  // namespace bpte::vulkan
