#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

#include "runtime/trace/tracer.h"

namespace bpte {

// The latest bytes of a worker's traces, in shared memory so that they outlive it. What is unsent never wraps round.
struct TraceRing {
  static constexpr size_t kBytes = size_t{512} << 10;

  // All that follows the first `sent` bytes ever written; nothing if `written` has been scribbled on.
  Bytes after(uint64_t sent) const;

  std::atomic<uint64_t> written;
  std::array<std::byte, kBytes> bytes;
};

// The worker's side. It passes the bytes on between executions, and during one only when the ring is full.
class RingSink final : public TraceSink {
 public:
  // `send` returns once the bytes are in the socket.
  RingSink(TraceRing& ring, std::function<void(Bytes)> send);

  void write(Bytes bytes) override;
  void pause() override;
  void drain();

 private:
  TraceRing& ring_;
  const std::function<void(Bytes)> send_;
  uint64_t sent_;
  uint64_t drained_at_ = Tracer::now();
};

}  // namespace bpte
