#include "host/etdump/etdump_reader.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "etdump_file_generated.h"
#include "host/etdump/event_names.h"
#include "runtime/loader/flatbuffer_access.h"
#include "runtime/trace/records.h"

namespace bpte {
namespace {

using Kind = TraceSite::Kind;

const etdp::Dump& verified_dump(Bytes file) {
  constexpr size_t kPrefix = sizeof(uint32_t);
  const bool has_prefix = flat::has_tag(file, kPrefix + 4, etdp::DumpIdentifier());
  verify(has_prefix || flat::has_tag(file, 4, etdp::DumpIdentifier()), "it is not an ETDump");
  if (!has_prefix) return flat::verified_root<etdp::Dump>(file, "the ETDump");
  // A board's runner may write out the whole of its buffer.
  const Bytes used = checked_slice(file, 0, kPrefix + flat::read_at<uint32_t>(file, 0), "the ETDump");
  verify(used.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the ETDump cannot be {} bytes long", used.size());
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(used.data()), used.size(), 16,
                                 static_cast<flatbuffers::uoffset_t>(used.size() / 4));
  verify(etdp::VerifySizePrefixedDumpBuffer(verifier), "the ETDump is damaged: its FlatBuffer does not verify");
  return *etdp::GetSizePrefixedDump(used.data());
}

std::string_view text_of(const flatbuffers::String* text) { return flat::text(text).substr(0, records::kLongestText); }

// The string after `"key": ` in the JSON that the stock Vulkan backend labels a dispatch with.
std::string_view json_member(std::string_view json, std::string_view key) {
  const size_t at = json.find(fmt::format("\"{}\"", key));
  const size_t open = at == std::string_view::npos ? at : json.find('"', at + key.size() + 2);
  if (open == std::string_view::npos) return {};
  return json.substr(open + 1, json.find('"', open + 1) - open - 1);
}

// Nothing for the stock Vulkan backend's phases, which overlap its dispatches.
std::optional<TraceSite> delegate_site(const etdp::Span& span) {
  TraceSite site{.kind = Kind::kDelegateOperator, .instruction = span.instruction(), .node = span.delegate_node()};
  const std::string_view label = text_of(span.delegate_label());
  const Bytes note_bytes = flat::bytes(span.delegate_note());
  const std::string_view note(reinterpret_cast<const char*>(note_bytes.data()), note_bytes.size());
  if (label.starts_with("ETVK_")) return std::nullopt;
  site.implementation = label;
  site.name = label.empty() ? fmt::format("node {}", site.node) : label.substr(0, label.rfind(" #"));
  if (note.starts_with(etdp::kGpuNotePrefix)) {
    site.kind = Kind::kGpuDispatch;
    site.name = note.substr(etdp::kGpuNotePrefix.size(), records::kLongestText);
  } else if (const std::string_view shader = json_member(label, "kernel_name"); !shader.empty()) {
    site.kind = Kind::kGpuDispatch;
    site.name = json_member(label, "name").empty() ? shader : json_member(label, "name");
  }
  return site;
}

bool is_execution(const etdp::Block& block) {
  return std::any_of(flat::items(block.events()).begin(), flat::items(block.events()).end(), [](const auto* event) {
    const auto* span = event->span();
    return span != nullptr && std::find(etdp::kEventNames.begin() + static_cast<size_t>(Kind::kExecute),
                                        etdp::kEventNames.end(), text_of(span->name())) != etdp::kEventNames.end();
  });
}

// Turns one block's events into sites.
class SiteFinder {
 public:
  std::optional<TraceSite> site_of(const etdp::Span& span) {
    if (span.delegate_node() != -1 || !text_of(span.delegate_label()).empty()) return delegate_site(span);
    const std::string_view name = text_of(span.name());
    if (name.starts_with(etdp::kFusedPrefix)) {
      fused_.push_back({span.instruction(), std::string(name.substr(etdp::kFusedPrefix.size()))});
      return std::nullopt;
    }
    if (name.starts_with(etdp::kKernelPrefix)) {
      has_kernel_ = true;
      const std::string_view own = name.substr(0, name.find(etdp::kFusedJoint)).substr(etdp::kKernelPrefix.size());
      return TraceSite{.name = std::string(own), .instruction = span.instruction(), .fused = std::exchange(fused_, {})};
    }
    const auto* known = std::ranges::find(etdp::kEventNames, name);
    if (known == etdp::kEventNames.end()) return std::nullopt;
    const auto kind = static_cast<Kind>(known - etdp::kEventNames.begin());
    // An OPERATOR_CALL stands for the operator only where that has no event of its own.
    if (std::exchange(has_kernel_, false) && kind == Kind::kKernel) return std::nullopt;
    return TraceSite{kind, std::string(name), kind >= Kind::kKernel ? span.instruction() : -1};
  }

 private:
  std::vector<TraceSite::Fused> fused_;
  bool has_kernel_ = false;
};

uint64_t end_of(const etdp::Span& span) {
  if (span.start() <= span.end()) return span.end();
  verify(span.start() <= UINT32_MAX, "an event ends at {}, before it starts at {}", span.end(), span.start());
  return span.end() + (uint64_t{1} << 32);  // A 32-bit counter wrapped round.
}

}  // namespace

void read_etdump(Bytes file, const std::string& method, std::span<TraceVisitor* const> visitors) {
  const auto& blocks = flat::items(verified_dump(file).blocks());
  const auto case_of = [](const etdp::Block* block) { return static_cast<uint32_t>(std::max(block->case_index(), 0)); };
  std::map<uint32_t, uint32_t> executions, rounds;
  for (const etdp::Block* block : blocks) executions[case_of(block)] += is_execution(*block) ? 1 : 0;

  for (const etdp::Block* block : blocks) {
    TraceBlock header{.method = method, .case_index = case_of(block)};
    if (is_execution(*block)) {
      header.round = rounds[header.case_index]++;
      const bool warms_up = (header.round == 0 && executions[header.case_index] > 1) ||
                            text_of(block->name()).starts_with(etdp::kWarmUpBlock);
      header.phase = warms_up ? TraceBlock::Phase::kWarmUp : TraceBlock::Phase::kMeasured;
    }
    for (TraceVisitor* visitor : visitors) visitor->block(header);
    SiteFinder finder;
    for (const etdp::Event* event : flat::items(block->events())) {
      const etdp::Span* span = event->span();
      const std::optional<TraceSite> site = span != nullptr ? finder.site_of(*span) : std::nullopt;
      if (!site) continue;
      for (TraceVisitor* visitor : visitors) visitor->span(*site, span->start(), end_of(*span));
    }
  }
}

}  // namespace bpte
