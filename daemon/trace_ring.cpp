#include "daemon/trace_ring.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace bpte {
namespace {

constexpr uint64_t kNanosecondsBetweenSends = 200'000'000;

}  // namespace

Bytes TraceRing::after(uint64_t sent) const {
  const uint64_t count = written.load(std::memory_order_acquire) - sent;
  const Bytes rest = Bytes(bytes).subspan(sent % kBytes);
  return count <= rest.size() ? rest.first(count) : Bytes{};
}

RingSink::RingSink(TraceRing& ring, std::function<void(Bytes)> send)
    : ring_(ring), send_(std::move(send)), sent_(ring.written) {}

void RingSink::write(Bytes bytes) {
  while (!bytes.empty()) {
    const uint64_t written = ring_.written.load(std::memory_order_relaxed);
    const size_t room = TraceRing::kBytes - written % TraceRing::kBytes;
    const size_t count = std::min(bytes.size(), room);
    std::memcpy(&ring_.bytes[written % TraceRing::kBytes], bytes.data(), count);
    ring_.written.store(written + count, std::memory_order_release);
    bytes = bytes.subspan(count);
    if (count == room) drain();
  }
}

void RingSink::pause() {
  if (ring_.written - sent_ > TraceRing::kBytes / 2 || Tracer::now() - drained_at_ > kNanosecondsBetweenSends) drain();
}

void RingSink::drain() {
  const Bytes unsent = ring_.after(sent_);
  if (!unsent.empty()) send_(unsent);
  sent_ += unsent.size();
  drained_at_ = Tracer::now();
}

}  // namespace bpte
