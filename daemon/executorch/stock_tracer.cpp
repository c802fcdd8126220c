#include "daemon/executorch/stock_tracer.h"

#include <executorch/runtime/platform/clock.h>

#include <map>
#include <optional>
#include <tuple>

#include "bundled/etdump/event_sites.h"
#include "runtime/trace/tracer.h"

namespace bpte {
namespace {

using Kind = TraceSite::Kind;
using executorch::aten::ArrayRef;
using StockTensor = executorch::aten::Tensor;

class StockTracer final : public stock::EventTracer {
 public:
  StockTracer(const std::vector<std::string>& instructions, Tracer& tracer)
      : instructions_(instructions), tracer_(tracer) {}

  void create_event_block(const char* /*name*/) override {
    using Level = stock::EventTracerDebugLogLevel;
    set_event_tracer_debug_level(tracer_.wants_intermediates() ? Level::kIntermediateOutputs : Level::kNoLogging);
    // The runtime's clock counts from its own start.
    clock_offset_ = Tracer::now() - stock::ticks_to_ns(stock::pal_current_ticks());
  }

  // The case runner times loads and executions itself, and an OPERATOR_CALL already covers its kernel's event.
  stock::EventTracerEntry start_profiling(const char* name, stock::ChainID /*chain*/,
                                          stock::DebugHandle /*handle*/) override {
    const std::optional<Kind> kind = etdp::kind_of_event(name);
    if (!kind || *kind < Kind::kKernel || debug_handle_ >= instructions_.size()) return open(std::nullopt);
    const std::string& called = instructions_[debug_handle_];
    current_ = site({*kind, called.empty() ? name : called, static_cast<int32_t>(debug_handle_)});
    return open(current_);
  }

  stock::EventTracerEntry start_profiling_delegate(const char* name, stock::DelegateDebugIntId node) override {
    return open(delegate_site(name, node));
  }

  void end_profiling(stock::EventTracerEntry entry) override {
    if (entry.event_id >= 0) tracer_.span(static_cast<SiteId>(entry.event_id), entry.start_time, Tracer::now());
  }

  void end_profiling_delegate(stock::EventTracerEntry entry, const void* /*note*/, size_t /*size*/) override {
    end_profiling(entry);
  }

  void log_profiling_delegate(const char* name, stock::DelegateDebugIntId node, et_timestamp_t start,
                              et_timestamp_t end, const void* /*note*/, size_t /*size*/) override {
    if (const auto id = delegate_site(name, node))
      tracer_.span(*id, clock_offset_ + stock::ticks_to_ns(start), clock_offset_ + stock::ticks_to_ns(end));
  }

  stock::Result<bool> log_evalue(const stock::EValue& value, stock::LoggedEValueType type) override {
    if (type != stock::LoggedEValueType::kIntermediateOutput || !current_) return true;
    if (!value.isTensorList()) tracer_.value(*current_, argument_of(value));
    for (const StockTensor& tensor : value.isTensorList() ? value.toTensorList() : ArrayRef<StockTensor>())
      tracer_.value(*current_, argument_of(tensor));
    return true;
  }

  // Allocations and the values inside delegates are not kept.
  void track_allocation(stock::AllocatorID /*allocator*/, size_t /*size*/) override {}
  stock::AllocatorID track_allocator(const char* /*name*/) override { return 1; }
  void set_delegation_intermediate_output_filter(stock::EventTracerFilterBase* /*filter*/) override {}
  stock::Result<bool> log_intermediate_output_delegate(const char*, stock::DelegateDebugIntId,
                                                       const StockTensor&) override {
    return false;
  }
  stock::Result<bool> log_intermediate_output_delegate(const char*, stock::DelegateDebugIntId,
                                                       const ArrayRef<StockTensor>) override {
    return false;
  }
  stock::Result<bool> log_intermediate_output_delegate(const char*, stock::DelegateDebugIntId, const int&) override {
    return false;
  }
  stock::Result<bool> log_intermediate_output_delegate(const char*, stock::DelegateDebugIntId, const bool&) override {
    return false;
  }
  stock::Result<bool> log_intermediate_output_delegate(const char*, stock::DelegateDebugIntId, const double&) override {
    return false;
  }

 private:
  static stock::EventTracerEntry open(std::optional<SiteId> id) {
    return {.event_id = id ? int64_t{*id} : -1, .start_time = Tracer::now()};
  }

  SiteId site(const TraceSite& described) {
    const auto [entry, is_new] =
        sites_.try_emplace({described.instruction, described.node, described.implementation, described.kind});
    if (is_new) entry->second = tracer_.define(described);
    return entry->second;
  }

  std::optional<SiteId> delegate_site(const char* label, int32_t node) {
    const auto described =
        etdp::site_of_delegate_event(static_cast<int32_t>(debug_handle_), node, label != nullptr ? label : "", {});
    return described ? std::optional(site(*described)) : std::nullopt;
  }

  const std::vector<std::string>& instructions_;
  Tracer& tracer_;
  std::map<std::tuple<int32_t, int32_t, std::string, Kind>, SiteId> sites_;
  std::optional<SiteId> current_;
  uint64_t clock_offset_ = 0;
};

}  // namespace

std::unique_ptr<stock::EventTracer> make_stock_tracer(const std::vector<std::string>& instructions,
                                                      const LoadOptions& options) {
  return options.tracer != nullptr ? std::make_unique<StockTracer>(instructions, *options.tracer) : nullptr;
}

}  // namespace bpte
