#include <doctest/doctest.h>

#include <random>

#include "runtime/core/error.h"
#include "runtime/trace/trace_reader.h"
#include "runtime/trace/tracer.h"

namespace bpte {
namespace {

struct Recorded : TraceSink {
  void write(Bytes more) override { bytes.insert(bytes.end(), more.begin(), more.end()); }
  std::vector<std::byte> bytes;
};

struct Transcript : TraceVisitor {
  void block(const TraceBlock& block) override { text += fmt::format("{} {};", block.method, block.case_index); }

  void span(const TraceSite& site, uint64_t start, uint64_t end) override {
    text += site.name;
    for (const TraceSite::Fused& fused : site.fused) text += fmt::format("+{}@{}", fused.name, fused.id);
    text += fmt::format(" {}-{};", start, end);
  }

  void value(const TraceSite& /*site*/, const Argument& value) override {
    if (const auto* scalar = std::get_if<Scalar>(&value)) text += fmt::format("{};", scalar->real());
    const auto* tensor = std::get_if<Tensor>(&value);
    for (size_t i = 0; tensor != nullptr && i < tensor->byte_count(); ++i) text += static_cast<char>(tensor->data[i]);
  }

  void reading(const DeviceReading& reading) override {
    text += fmt::format(";{} {}", reading.cpu, reading.peak_bytes);
  }

  std::string text;
};

std::vector<std::byte> sample_trace() {
  Recorded sink;
  Tracer tracer(sink);
  tracer.open_block({TraceBlock::Phase::kMeasured, "forward", 3});
  const SiteId site = tracer.define({.name = "conv", .fused = {{4, "relu"}}});
  tracer.span(site, 10, 25);
  tracer.value(site, Scalar(0.5));
  tracer.value(site, Tensor::contiguous(DType::kU8, {2, 3}, "abcdef").transposed(0, 1));
  tracer.reading({.cpu = "A76", .peak_bytes = 9});
  return sink.bytes;
}

std::string transcribe(Bytes bytes, size_t piece) {
  Transcript transcript;
  TraceReader reader;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    reader.read(bytes.subspan(at, std::min(piece, bytes.size() - at)), std::array<TraceVisitor*, 1>{&transcript});
  }
  return transcript.text;
}

TEST_CASE("a trace reads the same in pieces of any size, with tensors in logical order") {
  const std::vector<std::byte> bytes = sample_trace();
  for (size_t piece = 1; piece <= bytes.size(); ++piece) {
    REQUIRE(transcribe(bytes, piece) == "forward 3;conv+relu@4 10-25;0.5;adbecf;A76 9");
  }
}

TEST_CASE("a damaged trace is read or refused, and nothing worse") {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::byte> bytes = sample_trace();
    bytes[random() % bytes.size()] = static_cast<std::byte>(random());
    try {
      transcribe(bytes, 64);
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 300);
}

}  // namespace
}  // namespace bpte
