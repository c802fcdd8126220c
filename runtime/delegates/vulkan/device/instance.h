#pragma once

#include <span>
#include <string_view>

#include "runtime/delegates/vulkan/device/api.h"
#include "runtime/gpus.h"

// The process's one Vulkan instance. Nothing is loaded until a GPU is asked for.
namespace bpte::vulkan {

// Whether the environment variable BPTE_VULKAN holds this word.
bool has_switch(std::string_view word);

struct PhysicalGpu {
  VkPhysicalDevice handle;
  uint32_t compute_family;
  GpuInfo info;

  bool has_extension(std::string_view name) const;
};

// Those that have Vulkan 1.1 and a compute queue, the most capable kind first. Throws kUnsupported, with the reason,
// if there is none.
std::span<const PhysicalGpu> physical_gpus();

// Fills in a structure that extends VkPhysicalDeviceProperties2.
template <class Properties>
Properties query_properties(VkPhysicalDevice device, VkStructureType type) {
  Properties wanted{type};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &wanted};
  vkGetPhysicalDeviceProperties2(device, &all);
  return wanted;
}

// Throws kRefused if the validation layer has said anything since the last call.
void check_validation();

}  // namespace bpte::vulkan
