#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

namespace bpte::vulkan {

inline constexpr int kBindingCount = 4;
inline constexpr int kParameterBytes = 128;

enum class Shader : uint8_t {
  kMap,
  kImage,
  kRows,
  kRowsWithSubgroups,
  kGemm,
  kDepthwise,
  kGemmOfTexels,
  kDepthwiseOfTexels,
};

constexpr bool reads_texels(Shader shader) { return shader >= Shader::kGemmOfTexels; }
// In a shader that reads texels.
constexpr bool is_texel_binding(int binding) { return binding == 1 || binding == 2; }

// A shader with the values of its specialisation constants.
struct Variant {
  Shader shader;
  int32_t group_size;
  int32_t result;
  int32_t function;
  // The shader's own, from constant_id 3 on.
  std::array<int32_t, 6> more;

  auto operator<=>(const Variant&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

// With `float_controls`, it asks that infinities, NaNs and signed zeros are kept.
std::vector<uint32_t> spirv_of(Shader shader, bool float_controls);

}  // namespace bpte::vulkan
