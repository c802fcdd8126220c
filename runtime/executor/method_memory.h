#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/graph/graph.h"

namespace bpte {

// The mutable buffers that a program's methods have in common.
using SharedState = std::unordered_map<std::string, std::shared_ptr<Buffer>>;

// Throws kRefused if the graph's plan needs more than `limit` bytes.
void check_memory_plan(const Graph& graph, size_t limit);

// Owns the memory of a method's tensors, and points each of them at its part.
class MethodMemory {
 public:
  struct StateBuffer {
    std::shared_ptr<Buffer> memory;
    Bytes initial;

    void reset() const;
  };

  // `shared` may be null.
  MethodMemory(Graph& graph, SharedState* shared);

  const std::vector<StateBuffer>& state() const { return state_; }

 private:
  std::shared_ptr<Buffer> add_state(const Value& value, SharedState* shared);

  std::vector<Buffer> buffers_;
  std::vector<StateBuffer> state_;
};

}  // namespace bpte
