#include "runtime/delegates/vulkan/device/limits.h"

#include <algorithm>
#include <bit>

namespace bpte::vulkan {

Limits limits_of(const PhysicalGpu& gpu, bool baseline) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(gpu.handle, &properties);
  const bool is_lavapipe =
      properties.vendorID == VK_VENDOR_ID_MESA && properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  Limits limits;
  // It leaves every loop, without a word, once a thread has taken this many steps.
  if (is_lavapipe) limits.loop_steps = 65535;
  if (baseline) return limits;

  const VkPhysicalDeviceLimits& given = properties.limits;
  limits.groups_per_dimension = std::min(given.maxComputeWorkGroupCount[0], given.maxComputeWorkGroupCount[1]);
  // A reduction keeps a word for each thread, well within the 16 KiB of shared memory that every device has.
  limits.group_size = static_cast<int32_t>(
      std::bit_floor(std::min({given.maxComputeWorkGroupInvocations, given.maxComputeWorkGroupSize[0], 1024U})));
  limits.binding_words = given.maxStorageBufferRange / 4;
  limits.allocation_count = given.maxMemoryAllocationCount;
  limits.allocation_bytes = query_properties<VkPhysicalDeviceMaintenance3Properties>(
                                gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
                                .maxMemoryAllocationSize;
  const auto subgroups = query_properties<VkPhysicalDeviceSubgroupProperties>(
      gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  limits.subgroup_arithmetic = (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                               (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0;
  limits.float_controls = gpu.has_extension(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME) &&
                          query_properties<VkPhysicalDeviceFloatControlsProperties>(
                              gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)
                                  .shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE;
  limits.software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  limits.unified_memory = limits.software || properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  // It fetches a texel with one vector load, and a buffer's quad one lane and one word at a time.
  if (is_lavapipe) limits.texel_words = int64_t{given.maxTexelBufferElements} * 4;
  return limits;
}

}  // namespace bpte::vulkan
