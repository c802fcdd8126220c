#include "runtime/core/scratch.h"

#include <vector>

#include "runtime/core/memory.h"

namespace bpte {
namespace {

constexpr size_t kLargestKept = size_t{1} << 20;

// One buffer for each depth of nesting.
thread_local std::vector<Buffer> buffers;
thread_local size_t depth = 0;

}  // namespace

Scratch::Scratch(size_t size) {
  if (depth == buffers.size()) buffers.emplace_back();
  Buffer& buffer = buffers[depth];
  if (buffer.data() == nullptr || buffer.size() < size) {
    buffer = Buffer();
    buffer = Buffer(size);
  }
  data_ = buffer.data();
  ++depth;
}

Scratch::~Scratch() { --depth; }

void Scratch::trim() {
  for (Buffer& buffer : buffers) {
    if (buffer.size() > kLargestKept) buffer = Buffer();
  }
}

}  // namespace bpte
