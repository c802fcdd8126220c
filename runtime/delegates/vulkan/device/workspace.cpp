#include "runtime/delegates/vulkan/device/workspace.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"

namespace bpte::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

// Blocks grow with the pool, so that a small model takes little and a large one takes few allocations.
constexpr int64_t kSmallestBlockWords = 1 << 14;
constexpr int64_t kLargestBlockWords = 1 << 24;

struct MemoryType {
  uint32_t index;
  bool maps;
};

// Every device has a type that is local and one that is mappable for a buffer, and lists the faster types first.
MemoryType choose_memory(const Gpu& gpu, const VkMemoryRequirements& needs, Place place) {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(gpu.physical().handle, &memory);
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const std::array wishes = place == Place::kShared
                                ? std::array{kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMappable}
                                : std::array{gpu.limits.unified_memory ? kLocal | kMappable : kLocal, kLocal};
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
      const VkMemoryType& type = memory.memoryTypes[i];
      if ((needs.memoryTypeBits >> i & 1U) != 0 && (type.propertyFlags & wish) == wish &&
          needs.size <= memory.memoryHeaps[type.heapIndex].size) {
        return {i, (wish & kMappable) != 0};
      }
    }
  }
  fail(Fault::kRefused, "the GPU is out of memory: none of its heaps has room for {} bytes", needs.size);
}

}  // namespace

Block::Block(Gpu& gpu, int64_t words, Place place)
    : gpu_(gpu), words_(round_up(std::max<int64_t>(words, 1), kAlignmentWords)) {
  const auto bytes = static_cast<VkDeviceSize>(words_ * kWordBytes);
  require(bytes <= gpu.limits.allocation_bytes, "{} bytes of GPU memory are needed in one piece, and the limit is {}",
          bytes, gpu.limits.allocation_bytes);
  require(gpu.allocations < gpu.limits.allocation_count, "the GPU's limit of {} allocations is reached",
          gpu.limits.allocation_count);
  const VkBufferCreateInfo buffer{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, bytes,
                                  VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  buffer_ = {gpu.device(), vkCreateBuffer, buffer, "make a buffer"};
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(gpu.device(), buffer_.get(), &needs);
  const MemoryType type = choose_memory(gpu, needs, place);
  const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type.index};
  memory_ = {gpu.device(), vkAllocateMemory, memory, fmt::format("allocate {} bytes", needs.size)};
  check(vkBindBufferMemory(gpu.device(), buffer_.get(), memory_.get(), 0), "bind a buffer");
  void* address = nullptr;
  if (type.maps) check(vkMapMemory(gpu.device(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &address), "map its memory");
  mapped_ = static_cast<std::byte*>(address);
  ++gpu.allocations;
}

void Workspace::check_room(int64_t more_words) const {
  int64_t words = pool_words_ + more_words;
  for (const auto& block : scratch_) words += block ? block->words() : 0;
  require(static_cast<uint64_t>(words * kWordBytes) <= byte_limit_,
          "the method needs {} bytes of GPU memory, and the limit is {}", words * kWordBytes, byte_limit_);
}

Region Workspace::allocate(int64_t words) {
  const int64_t padded = round_up(std::max<int64_t>(words, 1), kAlignmentWords);
  Region fresh;
  Region& source = padded <= spare_.words ? spare_ : fresh;
  if (source.block == nullptr) {
    const int64_t size = std::max(padded, std::clamp(pool_words_ / 2, kSmallestBlockWords, kLargestBlockWords));
    check_room(size);
    fresh = {pool_.emplace_back(std::make_unique<Block>(gpu_, size, Place::kDevice)).get(), 0, size};
    pool_words_ += size;
  }
  const Region region{source.block, source.offset, words};
  source.offset += padded;
  source.words -= padded;
  if (fresh.words > spare_.words) spare_ = fresh;
  return region;
}

Region Workspace::constant(const std::vector<int64_t>& key, int64_t words, const Fill& fill) {
  if (const auto found = constants_.find(key); found != constants_.end()) return found->second;
  const Region region = allocate(words);
  write(region, [&](std::byte* to) {
    std::memset(to, 0, static_cast<size_t>(words * kWordBytes));
    fill(to);
  });
  return constants_[key] = region;
}

std::shared_ptr<const Block> Workspace::scratch(Place place, int64_t words) {
  std::shared_ptr<const Block>& block = scratch_[static_cast<size_t>(place)];
  if (block && block->words() >= words) return block;
  // Recordings keep the block that they were made with, so growing by half at least bounds what they all hold.
  const int64_t grown = block ? std::min(block->words() / 2 * 3, block->words() + kLargestBlockWords) : 0;
  block.reset();
  check_room(std::max(words, grown));
  return block = std::make_shared<Block>(gpu_, std::max(words, grown), place);
}

Region Workspace::staging(int64_t words) {
  if (!staging_ || staging_->words() < words) {
    staging_.reset();
    staging_ = std::make_unique<Block>(gpu_, words, Place::kShared);
  }
  return {staging_.get(), 0, words};
}

void Workspace::transfer(const Region& to, const Region& from) {
  const auto bytes = [](int64_t words) { return static_cast<VkDeviceSize>(words * kWordBytes); };
  const VkBufferCopy range{bytes(from.offset), bytes(to.offset), bytes(to.words)};
  Commands(gpu_, [&](VkCommandBuffer commands) {
    vkCmdCopyBuffer(commands, from.block->buffer(), to.block->buffer(), 1, &range);
  }).run();
}

void Workspace::write(const Region& region, const Fill& fill) {
  if (region.words == 0) return;
  if (std::byte* direct = region.block->mapped(region.offset)) return fill(direct);
  const Region staged = staging(region.words);
  fill(staged.block->mapped(0));
  transfer(region, staged);
}

void Workspace::read(const Region& region, std::byte* to) {
  if (region.words == 0) return;
  Region source = region;
  if (region.block->mapped(0) == nullptr) transfer(source = staging(region.words), region);
  std::memcpy(to, source.block->mapped(source.offset), static_cast<size_t>(region.words * kWordBytes));
}

}  // namespace bpte::vulkan
