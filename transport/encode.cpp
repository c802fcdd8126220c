#include "transport/messages.h"
#include "wire_generated.h"

namespace bpte {
namespace {

using flatbuffers::Offset;

// Names from a hostile file can be of any length, and must not swell a message past the frame limit.
constexpr size_t kLongestText = size_t{64} << 10;

template <class Enum>
std::optional<uint8_t> number_of(std::optional<Enum> value) {
  return value ? std::optional(static_cast<uint8_t>(*value)) : std::nullopt;
}

class Encoder {
 public:
  Bytes finish(const Message& message) {
    builder_.Clear();
    std::visit([&](const auto& body) { finish_with(put(body)); }, message);
    return std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
  }

 private:
  template <class Table>
  void finish_with(Offset<Table> body) {
    builder_.Finish(wire::CreateMessage(builder_, wire::BodyTraits<Table>::enum_value, body.Union()));
  }

  // Empty text and empty lists are left out.
  Offset<flatbuffers::String> put(const std::string& text) {
    return text.empty() ? 0 : builder_.CreateString(text.data(), std::min(text.size(), kLongestText));
  }

  Offset<flatbuffers::Vector<uint8_t>> put(Bytes bytes) {
    return bytes.empty() ? 0 : builder_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> put_numbers(const std::vector<T>& numbers) {
    return numbers.empty() ? 0 : builder_.CreateVector(numbers);
  }

  template <class Stored, class T>
  Offset<flatbuffers::Vector<Offset<Stored>>> put_all(const std::vector<T>& items) {
    std::vector<Offset<Stored>> offsets;
    offsets.reserve(items.size());
    for (const T& item : items) {
      if constexpr (std::is_same_v<T, std::string>) {
        offsets.push_back(item.empty() ? builder_.CreateString("") : put(item));
      } else {
        offsets.push_back(put(item));
      }
    }
    return offsets.empty() ? 0 : builder_.CreateVector(offsets);
  }

  auto put_texts(const std::vector<std::string>& texts) { return put_all<flatbuffers::String>(texts); }

  Offset<wire::Hello> put(const Hello& m) { return wire::CreateHello(builder_, m.protocol, put(m.software)); }

  Offset<wire::Welcome> put(const Welcome& m) {
    return wire::CreateWelcome(builder_, m.protocol, put(m.software), put(m.device), m.workers);
  }

  Offset<wire::Refusal> put(const Refusal& m) { return wire::CreateRefusal(builder_, put(m.reason)); }
  Offset<wire::FileOpen> put(const FileOpen& m) { return wire::CreateFileOpen(builder_, m.file, m.size, m.attached); }
  Offset<wire::FileChunk> put(const FileChunk& m) { return wire::CreateFileChunk(builder_, m.file, put(m.data)); }
  Offset<wire::FileClose> put(const FileClose& m) { return wire::CreateFileClose(builder_, m.file); }

  Offset<wire::Selector> put(const Selector& m) {
    return wire::CreateSelector(builder_, put_texts(m.methods), put_numbers(m.cases), put_numbers(m.outputs));
  }

  Offset<wire::Rule> put(const Rule& rule) {
    const Settings& m = rule.settings;
    return wire::CreateRule(builder_, put(rule.selector), m.rtol, m.atol, m.int_steps, number_of(m.metric), m.rms_error,
                            m.rms_warning, m.first_output_only, number_of(m.state), m.timeout, m.skip);
  }

  Offset<wire::Plan> put(const RunPlan& m) {
    return wire::CreatePlan(builder_, put(m.engine), put(m.filter), put_all<wire::Rule>(m.rules),
                            put_texts(m.method_order), m.repeat, m.threads, m.timed, m.reference_kernels, m.rewrite,
                            static_cast<uint8_t>(m.trace), m.warm_up, m.steady_seconds, m.error_pictures, put(m.gpu));
  }

  Offset<wire::DataReference> put(const DataReference& m) {
    return wire::CreateDataReference(builder_, m.file, put(m.name));
  }

  Offset<wire::Verdict> put(const Verdict& m) {
    return wire::CreateVerdict(builder_, static_cast<uint8_t>(m.status), put(m.message));
  }

  Offset<wire::Casualty> put(const Casualty& m) {
    return wire::CreateCasualty(builder_, m.step.suite, m.step.index, static_cast<uint8_t>(m.step.policy),
                                put(m.verdict));
  }

  Offset<wire::Submit> put(const Submit& m) {
    return wire::CreateSubmit(builder_, m.job, put(m.name), m.file, put(m.contents),
                              put_all<wire::DataReference>(m.data), put(m.plan), m.alone, m.resume.reported,
                              put_all<wire::Casualty>(m.resume.casualties), m.survey);
  }

  Offset<wire::Sample> put(const Sample& m) {
    return wire::CreateSample(builder_, put_numbers(m.index), put(m.actual), put(m.expected));
  }

  Offset<wire::ErrorPicture> put(const ErrorPicture& m) {
    return wire::CreateErrorPicture(builder_, put_numbers(m.close), put_numbers(m.differing), m.width, m.columns,
                                    put_numbers(m.cells));
  }

  Offset<wire::Difference> put(const Difference& m) {
    const ErrorStatistics& s = m.statistics;
    const wire::Statistics statistics(s.max_absolute, s.max_relative, s.rms, s.normalized_rms, s.snr_db, s.cosine);
    return wire::CreateDifference(builder_, m.output, m.elements, m.differing, put_all<wire::Sample>(m.first),
                                  put(m.worst), &statistics, m.passing_atol, m.picture ? put(*m.picture) : 0);
  }

  Offset<wire::CaseEnd> put(const CaseEnd& end) {
    const CaseResult& m = end.result;
    const Latency times = m.latency.value_or(Latency{});
    const wire::Latency latency(times.median, times.min, times.max);
    return wire::CreateCaseEnd(builder_, end.job, put(m.method), m.suite, m.index, put(m.verdict), number_of(m.state),
                               m.latency ? &latency : nullptr, m.executions, m.mismatched_executions,
                               put_all<wire::Difference>(m.differences), put_texts(m.warnings),
                               put_texts(m.operators_not_in_stock), put_texts(m.accelerators));
  }

  Offset<wire::Gpu> put(const GpuInfo& m) {
    return wire::CreateGpu(builder_, put(m.name), put(m.kind), put(m.driver), put(m.vulkan_version));
  }

  Offset<wire::Hardware> put(const Hardware& m) {
    return wire::CreateHardware(builder_, put(m.cpu), put_all<wire::Gpu>(m.gpus), put(m.why_no_gpu));
  }

  Offset<wire::JobEnd> put(const JobEnd& m) {
    return wire::CreateJobEnd(builder_, m.job, put(m.verdict), m.case_count, m.threads,
                              m.hardware ? put(*m.hardware) : 0, put(m.engine));
  }

  Offset<wire::TraceChunk> put(const TraceChunk& m) {
    return wire::CreateTraceChunk(builder_, m.job, put(m.data), m.cut);
  }

  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace

Bytes encode(const Message& message) {
  thread_local Encoder encoder;
  return encoder.finish(message);
}

}  // namespace bpte
