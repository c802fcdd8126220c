#include "bundled/etdump/etdump_reader.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "bundled/etdump/event_names.h"
#include "bundled/etdump/event_sites.h"
#include "etdump_file_generated.h"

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
    if (span.delegate_node() != -1 || !text_of(span.delegate_label()).empty()) {
      const Bytes note = flat::bytes(span.delegate_note());
      return etdp::site_of_delegate_event(span.instruction(), span.delegate_node(), text_of(span.delegate_label()),
                                          {reinterpret_cast<const char*>(note.data()), note.size()});
    }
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
    const std::optional<Kind> known = etdp::kind_of_event(name);
    if (!known) return std::nullopt;
    const Kind kind = *known;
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

// The stock runtime logs a tensor's memory as it lies, with its strides.
Tensor logged_tensor(const etdp::Tensor& logged, Bytes debug_buffer, std::vector<Buffer>& storage) {
  const std::vector<int64_t> sizes = flat::wide_items(logged.sizes());
  const std::vector<int64_t> strides = flat::wide_items(logged.strides());
  Tensor tensor{dtype_from_file(logged.dtype()), {sizes.begin(), sizes.end()}, {strides.begin(), strides.end()}};
  const size_t size = checked_byte_count(tensor.dtype, tensor.sizes);
  verify(sizes.size() == strides.size() && tensor.is_dense(), "an output in the ETDump has strides {} for shape {}",
         tensor.strides, tensor.sizes);
  tensor.data =
      storage
          .emplace_back(size != 0 ? checked_slice(debug_buffer, logged.offset(), size, "an output in the debug buffer")
                                  : Bytes())
          .data();
  return tensor;
}

}  // namespace

std::vector<Argument> read_etdump_outputs(Bytes file, Bytes debug_buffer, std::vector<Buffer>& storage) {
  for (const etdp::Block* block : flat::items(verified_dump(file).blocks())) {
    std::vector<Argument> outputs;
    for (const etdp::Event* event : flat::items(block->events())) {
      const etdp::Value* value = event->logged() != nullptr ? event->logged()->value() : nullptr;
      if (value == nullptr || value->is_output() == nullptr || !value->is_output()->value()) continue;
      outputs.push_back(value->tensor() != nullptr ? Argument(logged_tensor(*value->tensor(), debug_buffer, storage))
                                                   : Argument());
    }
    if (!outputs.empty()) return outputs;
  }
  fail(Fault::kRefused, "the ETDump holds no outputs; the runner must be told to log them");
}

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
