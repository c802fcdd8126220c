#include <algorithm>
#include <map>

#include "runtime/passes/passes.h"

namespace bpte {

void plan_memory(Graph& graph) {
  constexpr uint64_t kAlignment = 64;
  const std::vector<Lifetime> lifetimes = find_lifetimes(graph);
  // Mutable buffers keep their old addresses, by which methods share them, and get memory of their own.
  for (Value& value : graph.values) {
    if (value.is_tensor() && !value.is_state && value.storage != Storage::kConstant) value.storage = Storage::kAlias;
  }
  std::ranges::fill(graph.arena_sizes, 0);
  graph.arena_sizes.push_back(0);

  struct Tenant {
    uint64_t end;
    int last;
  };
  std::map<uint64_t, Tenant> live;
  for (const Lifetime& lifetime : lifetimes) {
    Value& value = graph.values[lifetime.owner];
    if (value.is_state) continue;
    std::erase_if(live, [&](const auto& entry) { return entry.second.last < lifetime.first; });
    const uint64_t size = (value.capacity / kAlignment + 1) * kAlignment;
    uint64_t offset = 0;
    for (auto tenant = live.begin(); tenant != live.end() && tenant->first < offset + size; ++tenant) {
      offset = tenant->second.end;
    }
    live.emplace(offset, Tenant{offset + size, lifetime.last});
    value.storage = Storage::kPlanned;
    value.arena = static_cast<uint32_t>(graph.arena_sizes.size() - 1);
    value.offset = offset;
    graph.arena_sizes.back() = std::max(graph.arena_sizes.back(), offset + size);
  }
}

}  // namespace bpte
