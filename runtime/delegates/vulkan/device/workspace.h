#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "runtime/delegates/vulkan/device/gpu.h"

namespace bpte::vulkan {

inline constexpr int64_t kWordBytes = 4;

constexpr int64_t divide_up(int64_t count, int64_t by) { return (count + by - 1) / by; }
constexpr int64_t round_up(int64_t count, int64_t to) { return divide_up(count, to) * to; }

enum class Place : uint8_t {
  kDevice,  // Where the GPU is fastest. The CPU reaches it only if the memory is unified.
  kShared,  // Where the CPU is fastest.
};

// One buffer with an allocation of its own.
class Block {
 public:
  Block(Gpu& gpu, int64_t words, Place place);
  ~Block() { --gpu_.allocations; }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  VkBuffer buffer() const { return buffer_.get(); }
  int64_t words() const { return words_; }
  // Null where the CPU cannot reach.
  std::byte* mapped(int64_t word) const { return mapped_ != nullptr ? mapped_ + word * kWordBytes : nullptr; }

 private:
  Gpu& gpu_;
  int64_t words_;
  Owned<VkDeviceMemory, &vkFreeMemory> memory_;
  Owned<VkBuffer, &vkDestroyBuffer> buffer_;
  std::byte* mapped_ = nullptr;
};

// Words of a block, from an aligned offset.
struct Region {
  const Block* block = nullptr;
  int64_t offset = 0;
  int64_t words = 0;
};

// The GPU memory of one method. Its blobs run one after another, so they share the room for intermediates.
class Workspace {
 public:
  using Fill = std::function<void(std::byte*)>;

  // Throws kRefused rather than hold more than `byte_limit`.
  Workspace(Gpu& gpu, uint64_t byte_limit) : gpu_(gpu), byte_limit_(byte_limit) {}

  Gpu& gpu() const { return gpu_; }

  // Lasts as long as the workspace.
  Region allocate(int64_t words);
  // The same, filled over zeros the first time that `key` is seen.
  Region constant(const std::vector<int64_t>& key, int64_t words, const Fill& fill);
  // At least this large. Its contents last for one run.
  std::shared_ptr<const Block> scratch(Place place, int64_t words);

  void write(const Region& region, const Fill& fill);
  void read(const Region& region, std::byte* to);

 private:
  void check_room(int64_t more_words) const;
  void transfer(const Region& to, const Region& from);
  Region staging(int64_t words);

  Gpu& gpu_;
  uint64_t byte_limit_;
  std::vector<std::unique_ptr<Block>> pool_;
  int64_t pool_words_ = 0;
  // The unused end of a block of the pool.
  Region spare_;
  std::map<std::vector<int64_t>, Region> constants_;
  std::array<std::shared_ptr<const Block>, 2> scratch_;
  std::unique_ptr<Block> staging_;
};

}  // namespace bpte::vulkan
