#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/delegates/vulkan/dispatch_trace.h"

namespace bpte::vulkan {

// An encoder's dispatches with their memory, descriptors and barriers, ready to run any number of times.
class Recording {
 public:
  // `traced` is the graph of the dispatches' nodes if they are to be timed, and otherwise null.
  Recording(Workspace& workspace, const Encoder& encoder, const Graph* traced);

  // A shared tensor as the CPU sees it. Other recordings use the same memory when they run.
  Tensor mapped(const Tensor& shared) const;
  // Throws kRefused for an alarm.
  void run();
  void trace(Tracer& tracer, int32_t instruction);

 private:
  void place(Workspace& workspace, const Encoder& encoder, std::span<const Dispatch* const> dispatches);
  Region region_of(const Binding& binding) const;
  void make_descriptor_pool(size_t set_count);
  VkDescriptorSet make_descriptors(const Dispatch& dispatch);
  void record(VkCommandBuffer commands, std::span<const Dispatch* const> dispatches);

  Gpu& gpu_;
  std::shared_ptr<const Block> transient_;
  std::shared_ptr<const Block> shared_;
  // For each allocation.
  std::vector<Region> regions_;
  // Stands in for the bindings that a variant does not use.
  Region unused_;
  std::vector<Alarm> alarms_;
  std::vector<Owned<VkBufferView, &vkDestroyBufferView>> views_;
  Owned<VkDescriptorPool, &vkDestroyDescriptorPool> descriptors_;
  std::optional<DispatchTrace> trace_;
  std::optional<Commands> commands_;
};

}  // namespace bpte::vulkan
