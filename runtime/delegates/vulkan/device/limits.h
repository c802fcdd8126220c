#pragma once

#include <cstdint>
#include <limits>

#include "runtime/delegates/vulkan/device/instance.h"

namespace bpte::vulkan {

// The largest alignment that a device may ask of a buffer binding, in 32-bit words. Every binding has it.
inline constexpr int64_t kAlignmentWords = 64;

// What the delegate may use on a device, and what is fast there. The defaults are the least that Vulkan 1.1 allows.
struct Limits {
  int64_t groups_per_dimension = 65535;
  // A power of two.
  int32_t group_size = 128;
  int64_t binding_words = int64_t{1} << 25;
  // How much of a buffer a product may read as texels; 0 where that is no faster.
  int64_t texel_words = 0;
  uint64_t allocation_bytes = uint64_t{1} << 30;
  uint32_t allocation_count = 4096;
  // How many times, in all, the loops of one thread may repeat.
  int64_t loop_steps = std::numeric_limits<int64_t>::max();
  bool subgroup_arithmetic = false;
  // Shaders can ask that infinities, NaNs and signed zeros are kept.
  bool float_controls = false;
  // The GPU's memory is the CPU's, so nothing needs staging.
  bool unified_memory = false;
  // Threads are the SIMD lanes of a CPU: loads and barriers are dear, and registers are plenty.
  bool software = false;
};

// With `baseline`, the defaults, and tuning as for a discrete GPU.
Limits limits_of(const PhysicalGpu& gpu, bool baseline);

}  // namespace bpte::vulkan
