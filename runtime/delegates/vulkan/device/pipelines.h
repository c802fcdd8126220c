#pragma once

#include <array>
#include <filesystem>
#include <map>

#include "runtime/delegates/vulkan/device/api.h"
#include "runtime/delegates/vulkan/device/shaders.h"

namespace bpte::vulkan {

VkDescriptorType descriptor_type(bool texels, int binding);

// A device's pipelines, each made on first use, and the driver's cache of them, which lasts on disk.
class Pipelines {
 public:
  struct Layout {
    Owned<VkDescriptorSetLayout, &vkDestroyDescriptorSetLayout> set;
    Owned<VkPipelineLayout, &vkDestroyPipelineLayout> pipeline;
  };

  Pipelines(VkPhysicalDevice physical, VkDevice device, bool float_controls);

  VkPipeline get(const Variant& variant);
  const Layout& layout(Shader shader) const { return layouts_[static_cast<size_t>(reads_texels(shader))]; }

  // Writes the cache if there are new pipelines. A folder that cannot be written is no error.
  void save();
  // Empty if the process has no folder for caches.
  const std::filesystem::path& cache_file() const { return cache_file_; }

 private:
  VkShaderModule module_of(Shader shader);

  VkDevice device_;
  bool float_controls_;
  std::array<Layout, 2> layouts_;
  std::filesystem::path cache_file_;
  Owned<VkPipelineCache, &vkDestroyPipelineCache> cache_;
  std::map<Shader, Owned<VkShaderModule, &vkDestroyShaderModule>> modules_;
  std::map<Variant, Owned<VkPipeline, &vkDestroyPipeline>> pipelines_;
  size_t saved_count_ = 0;
  size_t saved_checksum_ = 0;
};

}  // namespace bpte::vulkan
