#pragma once

#include <volk.h>

#include <string_view>
#include <utility>
#include <vector>

namespace bpte::vulkan {

// Throws kRefused unless the call succeeded. `attempt` completes "the GPU could not ...".
void check(VkResult result, std::string_view attempt);

// Whether a device was lost or ran out of memory in this process.
bool has_failed();

// Owns an object of a device. kDestroy is the address of the function pointer that volk loads.
template <class Handle, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  template <class Create, class Info>
  Owned(VkDevice device, Create create, const Info& info, std::string_view attempt) : device_(device) {
    check(create(device, &info, nullptr, &handle_), attempt);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) (*kDestroy)(device_, handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
};

// The result of one of Vulkan's functions that are called once for a count and again for the items.
template <class Item, class Function, class... Arguments>
std::vector<Item> enumerate(Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace bpte::vulkan
