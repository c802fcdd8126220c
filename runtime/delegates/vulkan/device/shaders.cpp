#include "runtime/delegates/vulkan/device/shaders.h"

#include <cstring>
#include <initializer_list>
#include <string_view>

namespace bpte::vulkan {
namespace {

// In the order of Shader.
constexpr std::initializer_list<std::initializer_list<uint32_t>> kCode{
    {
#include "map.spv.inc"
    },
    {
#include "image.spv.inc"
    },
    {
#include "rows.spv.inc"
    },
    {
#include "rows_subgroups.spv.inc"
    },
    {
#include "gemm.spv.inc"
    },
    {
#include "depthwise.spv.inc"
    },
    {
#include "gemm_texels.spv.inc"
    },
    {
#include "depthwise_texels.spv.inc"
    },
};

// Numbers from the SPIR-V specification.
constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpExtension = 10, kOpEntryPoint = 15, kOpExecutionMode = 16, kOpCapability = 17;
constexpr uint32_t kPreserveCapability = 4466, kPreserveMode = 4461;

// Where the first instruction that is, or is not, an `opcode` starts.
size_t find_instruction(const std::vector<uint32_t>& code, uint32_t opcode, bool is) {
  size_t at = kHeaderWords;
  while (((code[at] & 0xFFFFU) == opcode) != is) at += code[at] >> 16;
  return at;
}

void insert_instruction(std::vector<uint32_t>& code, size_t at, uint32_t opcode, std::vector<uint32_t> operands) {
  operands.insert(operands.begin(), static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
  code.insert(code.begin() + static_cast<int64_t>(at), operands.begin(), operands.end());
}

// Adding the request here spares the binary a second copy of each shader.
void request_float_controls(std::vector<uint32_t>& code) {
  const uint32_t entry_point = code[find_instruction(code, kOpEntryPoint, true) + 2];
  insert_instruction(code, find_instruction(code, kOpExecutionMode, true), kOpExecutionMode,
                     {entry_point, kPreserveMode, 32});
  constexpr std::string_view kExtension = "SPV_KHR_float_controls";
  std::vector<uint32_t> name(kExtension.size() / 4 + 1);
  std::memcpy(name.data(), kExtension.data(), kExtension.size());
  insert_instruction(code, find_instruction(code, kOpCapability, false), kOpExtension, name);
  insert_instruction(code, kHeaderWords, kOpCapability, {kPreserveCapability});
}

}  // namespace

std::vector<uint32_t> spirv_of(Shader shader, bool float_controls) {
  std::vector<uint32_t> code(kCode.begin()[static_cast<size_t>(shader)]);
  if (float_controls) request_float_controls(code);
  return code;
}

}  // namespace bpte::vulkan
