#include <cmath>

#include "runtime/core/error.h"
#include "transport/messages.h"
#include "wire_generated.h"

namespace bpte {
namespace {

template <class Enum, size_t kCount>
Enum checked(uint8_t number, const std::array<std::string_view, kCount>& /*names*/) {
  verify(number < kCount, "a message holds the unknown enumerator {}", number);
  return static_cast<Enum>(number);
}

template <class Enum, size_t kCount>
std::optional<Enum> checked(std::optional<uint8_t> number, const std::array<std::string_view, kCount>& names) {
  return number ? std::optional(checked<Enum>(*number, names)) : std::nullopt;
}

std::optional<double> limit(std::optional<double> value) {
  verify(!value || (std::isfinite(*value) && *value >= 0), "a message holds a limit that is negative or not finite");
  return value;
}

class Decoder {
 public:
  // Offsets can share their target, so a small message could otherwise unpack into a vast one.
  explicit Decoder(size_t message_size) : budget_(message_size) {}

  Message get(const wire::Message& message) {
    if (const auto* m = message.body_as_Hello()) return Hello{m->protocol(), get(m->software())};
    if (const auto* m = message.body_as_Welcome()) {
      return Welcome{m->protocol(), get(m->software()), get(m->device()), m->workers()};
    }
    if (const auto* m = message.body_as_Refusal()) return Refusal{get(m->reason())};
    if (const auto* m = message.body_as_FileOpen()) return FileOpen{m->file(), m->size(), m->attached()};
    if (const auto* m = message.body_as_FileChunk()) return FileChunk{m->file(), view(m->data())};
    if (const auto* m = message.body_as_FileClose()) return FileClose{m->file()};
    if (const auto* m = message.body_as_Submit()) return get(m);
    if (const auto* m = message.body_as_CaseEnd()) return CaseEnd{m->job(), get(m)};
    if (const auto* m = message.body_as_JobEnd()) {
      return JobEnd{m->job(), get(m->verdict()), m->case_count(), m->threads(), get(m->hardware()), get(m->engine())};
    }
    if (const auto* m = message.body_as_TraceChunk()) return TraceChunk{m->job(), view(m->data()), m->cut()};
    fail(Fault::kInvalid, "a message is of the unknown kind {}", static_cast<int>(message.body_type()));
  }

 private:
  void spend(size_t bytes) {
    verify(bytes <= budget_, "a message unpacks into more than it holds");
    budget_ -= bytes;
  }

  static Bytes view(const flatbuffers::Vector<uint8_t>* bytes) {
    return bytes != nullptr ? std::as_bytes(std::span(bytes->data(), bytes->size())) : Bytes{};
  }

  template <class T, class Stored>
  std::vector<T> get_all(const flatbuffers::Vector<Stored>* items) {
    std::vector<T> result;
    if (items == nullptr) return result;
    spend(size_t{items->size()} * sizeof(Stored));
    if constexpr (std::is_arithmetic_v<T>) {
      // The verifier checks a vector's alignment to four bytes only.
      result.resize(items->size());
      std::copy_n(items->Data(), result.size() * sizeof(T), reinterpret_cast<uint8_t*>(result.data()));
    } else {
      for (const auto* item : *items) result.push_back(get(item));
    }
    return result;
  }

  std::string get(const flatbuffers::String* text) {
    if (text == nullptr) return {};
    spend(text->size());
    return text->str();
  }

  Selector get(const wire::Selector* m) {
    return {get_all<std::string>(m->methods()), get_all<uint32_t>(m->cases()), get_all<uint32_t>(m->outputs())};
  }

  Rule get(const wire::Rule* m) {
    return {get(m->selector()),
            {limit(m->rtol()), limit(m->atol()), m->int_steps(), checked<Metric>(m->metric(), kMetricNames),
             limit(m->rms_error()), limit(m->rms_warning()), m->first_output_only(),
             checked<StatePolicy>(m->state(), kStatePolicyNames), limit(m->timeout()), m->skip()}};
  }

  RunPlan get(const wire::Plan* m) {
    verify(m->repeat() >= 1 && m->repeat() <= kMostRepeats && m->threads() <= kMostThreads,
           "a plan asks for {} repeats on {} threads", m->repeat(), m->threads());
    verify(m->warm_up() <= kMostRepeats, "a plan asks for {} warm-up executions", m->warm_up());
    return {.engine = get(m->engine()),
            .gpu = get(m->gpu()),
            .filter = get(m->filter()),
            .rules = get_all<Rule>(m->rules()),
            .method_order = get_all<std::string>(m->method_order()),
            .repeat = m->repeat(),
            .threads = m->threads(),
            .timed = m->timed(),
            .reference_kernels = m->reference_kernels(),
            .rewrite = m->rewrite(),
            .trace = checked<TraceLevel>(m->trace(), kTraceLevelNames),
            .warm_up = m->warm_up(),
            .steady_seconds = *limit(m->steady_seconds()),
            .error_pictures = m->error_pictures()};
  }

  DataReference get(const wire::DataReference* m) { return {m->file(), get(m->name())}; }

  Verdict get(const wire::Verdict* m) { return {checked<Status>(m->status(), kStatusNames), get(m->message())}; }

  Casualty get(const wire::Casualty* m) {
    return {{m->suite(), m->index(), checked<StatePolicy>(m->policy(), kStatePolicyNames)}, get(m->verdict())};
  }

  Submit get(const wire::Submit* m) {
    Submit result{.job = m->job(),
                  .name = get(m->name()),
                  .file = m->file(),
                  .contents = view(m->contents()),
                  .data = get_all<DataReference>(m->data()),
                  .plan = get(m->plan()),
                  .alone = m->alone(),
                  .resume = {m->reported(), get_all<Casualty>(m->casualties())},
                  .survey = m->survey()};
    verify(result.data.size() <= kMostDataFiles, "a job names more than {} weights files", kMostDataFiles);
    return result;
  }

  GpuInfo get(const wire::Gpu* m) {
    return {get(m->name()), get(m->kind()), get(m->driver()), get(m->vulkan_version())};
  }

  std::optional<Hardware> get(const wire::Hardware* m) {
    if (m == nullptr) return std::nullopt;
    return Hardware{get(m->cpu()), get_all<GpuInfo>(m->gpus()), get(m->why_no_gpu())};
  }

  Sample get(const wire::Sample* m) { return {get_all<int64_t>(m->index()), get(m->actual()), get(m->expected())}; }

  std::optional<ErrorPicture> get(const wire::ErrorPicture* m) {
    if (m == nullptr) return std::nullopt;
    ErrorPicture result{get_all<uint64_t>(m->close()), get_all<uint64_t>(m->differing()), m->width(), m->columns(),
                        get_all<uint8_t>(m->cells())};
    verify(result.close.size() == ErrorPicture::kBins && result.differing.size() == ErrorPicture::kBins &&
               result.width > 0 && result.columns > 0 && !result.cells.empty() &&
               result.cells.size() % result.columns == 0,
           "a message holds a misshapen picture of errors");
    return result;
  }

  Difference get(const wire::Difference* m) {
    const wire::Statistics& s = *m->statistics();
    return {.output = m->output(),
            .elements = m->elements(),
            .differing = m->differing(),
            .first = get_all<Sample>(m->first()),
            .worst = get(m->worst()),
            .statistics = {s.max_absolute(), s.max_relative(), s.rms(), s.normalized_rms(), s.snr_db(), s.cosine()},
            .passing_atol = m->passing_atol(),
            .picture = get(m->picture())};
  }

  CaseResult get(const wire::CaseEnd* m) {
    CaseResult result{.method = get(m->method()),
                      .suite = m->suite(),
                      .index = m->index(),
                      .verdict = get(m->verdict()),
                      .state = checked<StatePolicy>(m->state(), kStatePolicyNames),
                      .executions = m->executions(),
                      .mismatched_executions = m->mismatched_executions(),
                      .differences = get_all<Difference>(m->differences()),
                      .warnings = get_all<std::string>(m->warnings()),
                      .operators_not_in_stock = get_all<std::string>(m->operators_not_in_stock()),
                      .accelerators = get_all<std::string>(m->accelerators())};
    if (const wire::Latency* times = m->latency()) {
      result.latency = Latency{times->median_ms(), times->min_ms(), times->max_ms()};
    }
    return result;
  }

  size_t budget_;
};

}  // namespace

Message decode(Bytes bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), 16,
                                 static_cast<flatbuffers::uoffset_t>(bytes.size() / 4));
  verify(wire::VerifyMessageBuffer(verifier), "a message is damaged");
  return Decoder(bytes.size()).get(*wire::GetMessage(bytes.data()));
}

}  // namespace bpte
