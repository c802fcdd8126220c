#include "runtime/trace/tracer.h"

#include <algorithm>
#include <bit>

#include "runtime/core/copy.h"
#include "runtime/core/error.h"
#include "runtime/trace/records.h"

namespace bpte {
namespace {

using records::Kind;

class Record {
 public:
  explicit Record(Kind kind) : kind_(kind) {}

  template <class... Fields>
  Record& add(const Fields&... fields) {
    (put(fields), ...);
    return *this;
  }

  // `tail` is the record's last field, which is not copied on the way.
  void write(TraceSink& sink, Bytes tail = {}) {
    const size_t tail_words = records::words_for(tail.size());
    const size_t count = words_.size() - 1 + tail_words;
    require(count <= UINT32_MAX, "a tensor of {} bytes is too large to trace", tail.size());
    words_[0] = std::bit_cast<int64_t>(records::Header{kind_, static_cast<uint32_t>(count)});
    sink.write(std::as_bytes(std::span(words_)));
    sink.write(tail);
    constexpr std::array<std::byte, records::kWordBytes> kPadding{};
    sink.write(Bytes(kPadding).first(tail_words * records::kWordBytes - tail.size()));
  }

 private:
  template <class Number>
  void put(const Number& number) {
    words_.push_back(static_cast<int64_t>(number));
  }

  void put(const std::string& text) {
    const size_t length = std::min(text.size(), records::kLongestText);
    put(length);
    const size_t start = words_.size();
    words_.resize(start + records::words_for(length));
    text.copy(reinterpret_cast<char*>(words_.data() + start), length);
  }

  Kind kind_;
  std::vector<int64_t> words_{0};  // The first is for the header.
};

}  // namespace

Tracer::Tracer(TraceSink& sink) : sink_(sink) {
  define({TraceSite::Kind::kLoad, "load"});
  define({TraceSite::Kind::kInit, "prepare"});
  define({TraceSite::Kind::kExecute, "execute"});
}

void Tracer::open_block(const TraceBlock& block, bool with_intermediates) {
  with_intermediates_ = with_intermediates;
  Record(Kind::kBlock).add(block.phase, block.method, block.case_index, block.round).write(sink_);
  sink_.pause();
}

SiteId Tracer::define(const TraceSite& site) {
  Record record(Kind::kSite);
  record.add(site.kind, site.name, site.instruction, site.node, site.implementation, site.shapes, site.output_elements,
             site.flops);
  for (const TraceSite::Fused& fused : site.fused) record.add(fused.id, fused.name);
  record.write(sink_);
  return next_site_++;
}

void Tracer::span(SiteId site, uint64_t start, uint64_t end) {
  const std::array<uint64_t, 4> words{std::bit_cast<uint64_t>(records::Header{Kind::kSpan, 3}), site, start, end};
  sink_.write(std::as_bytes(std::span(words)));
}

void Tracer::value(SiteId site, const Argument& value) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) {
    const int64_t bits = scalar->is_real() ? std::bit_cast<int64_t>(scalar->real()) : scalar->integer();
    Record(Kind::kScalar).add(site, scalar->dtype(), bits).write(sink_);
  }
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || (tensor->data == nullptr && tensor->numel() != 0)) return;
  Record record(Kind::kTensor);
  record.add(site, tensor->dtype, tensor->rank());
  for (const int64_t size : tensor->sizes) record.add(size);
  if (tensor->is_contiguous()) return record.write(sink_, {tensor->data, tensor->byte_count()});
  const Buffer row_major(tensor->byte_count());
  copy(Tensor::contiguous(tensor->dtype, tensor->sizes, row_major.data()), *tensor);
  record.write(sink_, row_major.bytes());
}

void Tracer::reading(const DeviceReading& reading) {
  Record(Kind::kReading)
      .add(reading.cpu, reading.governor, reading.kilohertz, reading.millidegrees, reading.peak_bytes)
      .write(sink_);
}

}  // namespace bpte
