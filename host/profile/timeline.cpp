#include "host/profile/timeline.h"

#include <fmt/core.h>

#include <utility>

#include "host/report_formats.h"

namespace bpte {
namespace {

constexpr int kCpuTrack = 1, kGpuTrack = 2;
constexpr uint32_t kMostMeasuredShown = 20;

std::string microseconds(uint64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

}  // namespace

Timeline::Timeline(size_t process, const std::string& title) : process_(process + 1) {
  name_track(kCpuTrack, "process_name", title);
  name_track(kCpuTrack, "thread_name", "CPU");
}

void Timeline::name_track(int track, std::string_view what, std::string_view name) {
  events_ += fmt::format(R"({{"ph":"M","pid":{},"tid":{},"name":"{}","args":{{"name":{}}}}},)", process_, track, what,
                         json_quoted(name)) +
             '\n';
}

void Timeline::block(const TraceBlock& block) {
  if (block.round == 0) measured_ = 0;
  shown_ = block.round == 0 || (block.phase == TraceBlock::Phase::kMeasured && ++measured_ <= kMostMeasuredShown);
  block_title_ = block.method;
  if (block.phase != TraceBlock::Phase::kLoad) block_title_ += fmt::format(" case {}", block.case_index);
}

void Timeline::span(const TraceSite& site, uint64_t start, uint64_t end) {
  if (!shown_) return;
  const bool on_gpu = site.kind == TraceSite::Kind::kGpuDispatch;
  if (on_gpu && !std::exchange(has_gpu_track_, true)) name_track(kGpuTrack, "thread_name", "GPU");
  std::string name = site.name;
  for (const TraceSite::Fused& fused : site.fused) name += " + " + fused.name;
  if (site.kind <= TraceSite::Kind::kExecute) name += " " + block_title_;
  events_ +=
      fmt::format(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"name":{},)", process_,
                  on_gpu ? kGpuTrack : kCpuTrack, microseconds(start), microseconds(end - start), json_quoted(name));
  events_ += fmt::format(R"("args":{{"instruction":{},"node":{},"shapes":{},"implementation":{}}}}},)",
                         site.instruction, site.node, json_quoted(site.shapes), json_quoted(site.implementation)) +
             '\n';
}

std::string to_perfetto(std::string events) {
  if (!events.empty()) events.erase(events.rfind(','), 1);
  return "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" + events + "]}\n";
}

}  // namespace bpte
