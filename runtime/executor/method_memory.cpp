#include "runtime/executor/method_memory.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/core/error.h"

namespace bpte {

void check_memory_plan(const Graph& graph, size_t limit) {
  double needed = 0;
  for (const uint64_t size : graph.arena_sizes) needed += static_cast<double>(size);
  for (const Value& value : graph.values) {
    if (value.is_tensor() && value.storage == Storage::kUnplanned) needed += static_cast<double>(value.capacity);
  }
  require(needed <= static_cast<double>(limit), "its memory plan needs {:.0f} bytes and the device allows {}", needed,
          limit);
}

void MethodMemory::StateBuffer::reset() const {
  std::fill(std::ranges::copy(initial, memory->data()).out, memory->data() + memory->size(), std::byte{0});
}

MethodMemory::MethodMemory(Graph& graph, SharedState* shared) {
  for (const uint64_t size : graph.arena_sizes) buffers_.push_back(size != 0 ? Buffer(size) : Buffer());
  std::map<std::pair<uint32_t, uint64_t>, std::shared_ptr<Buffer>> state_at;
  for (const Value& value : graph.values) {
    if (value.is_state) state_at[{value.arena, value.offset}] = add_state(value, shared);
  }
  for (Value& value : graph.values) {
    if (!value.is_tensor()) continue;
    if (value.storage == Storage::kUnplanned) value.tensor.data = buffers_.emplace_back(value.capacity).data();
    if (value.storage != Storage::kPlanned) continue;
    // A kernel may write a mutable buffer through another value at its address.
    const auto state = state_at.find({value.arena, value.offset});
    const bool in_state = state != state_at.end() && value.capacity <= state->second->size();
    value.tensor.data = in_state ? state->second->data() : buffers_[value.arena].data() + value.offset;
  }
}

std::shared_ptr<Buffer> MethodMemory::add_state(const Value& value, SharedState* shared) {
  // Buffers have names only if the export asked for them. Those that it shared lie at equal offsets of arena 2.
  std::shared_ptr<Buffer> own;
  const bool shareable = shared != nullptr && (!value.text.empty() || value.arena == 2);
  std::shared_ptr<Buffer>& memory =
      shareable ? (*shared)[value.text.empty() ? fmt::format("at offset {}", value.offset) : value.text] : own;
  if (!memory) {
    memory = std::make_shared<Buffer>(value.capacity);
    std::ranges::copy(value.initial, memory->data());
  }
  require(memory->size() == value.capacity, "shared buffer '{}' has {} bytes here and {} in another method", value.text,
          value.capacity, memory->size());
  state_.push_back({memory, value.initial});
  return memory;
}

}  // namespace bpte
