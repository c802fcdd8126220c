#pragma once

#include <string>

#include "runtime/trace/trace.h"

namespace bpte {

// Lays one bundle's loads and the first few executions of each case out on a CPU and a GPU track.
class Timeline final : public TraceVisitor {
 public:
  // `process` tells the timelines of one file apart.
  Timeline(size_t process, const std::string& title);

  void block(const TraceBlock& block) override;
  void span(const TraceSite& site, uint64_t start, uint64_t end) override;

  // Events in the Trace Event Format, each followed by a comma.
  const std::string& events() const { return events_; }

 private:
  void name_track(int track, std::string_view what, std::string_view name);

  size_t process_;
  std::string events_;
  std::string block_title_;
  bool shown_ = false;
  bool has_gpu_track_ = false;
  uint32_t measured_ = 0;
};

// The file that Perfetto opens, from the events of any number of timelines.
std::string to_perfetto(std::string events);

}  // namespace bpte
