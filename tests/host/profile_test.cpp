#include "bundled/etdump/etdump_reader.h"
#include "etdump_file_generated.h"
#include "host/operator_names.h"
#include "host/profile/attribution.h"
#include "host/profile/baseline.h"
#include "host/profile/profile_builder.h"
#include "host/profile/profile_json.h"
#include "host/profile/profile_text.h"
#include "host/profile/stack_trace.h"
#include "tests/support/checks.h"
#include "tests/support/files.h"

// The sums and judgements of a profile, on made-up times.
namespace bpte::testing {
namespace {

using doctest::Approx;
using Kind = TraceSite::Kind;

constexpr uint64_t kMillisecond = 1'000'000;

// After a slow first run, each execution is a delegate call of 1 ms beyond its convolution, two additions of `add`
// ms and 1 ms outside any operator.
Profile made_up(const std::vector<uint64_t>& convolutions, uint64_t add = 1) {
  ProfileBuilder builder;
  builder.block({.method = "forward"});
  builder.span({Kind::kLoad}, 0, 30 * kMillisecond);
  for (uint32_t round = 0; round <= convolutions.size(); ++round) {
    const uint64_t convolution = (round == 0 ? 900 : convolutions[round - 1]) * kMillisecond;
    builder.block({round == 0 ? TraceBlock::Phase::kWarmUp : TraceBlock::Phase::kMeasured, "forward", 0, round});
    builder.span({.kind = Kind::kDelegateOperator, .name = "xnnpack::Conv2d", .instruction = 0, .flops = 2'000'000'000},
                 0, convolution);
    builder.span({Kind::kDelegateCall, "XnnpackBackend", 0}, 0, convolution + kMillisecond);
    for (int call = 0; call < 2; ++call) builder.span({Kind::kKernel, "aten::add.out", 1}, 0, add * kMillisecond);
    builder.span({Kind::kExecute}, 0, convolution + (2 + 2 * add) * kMillisecond);
  }
  Profile profile = builder.finish().at(0);
  profile.path = "model.bpte";
  return profile;
}

Profile steady(uint64_t convolution, uint64_t add = 1) { return made_up(std::vector(20, convolution), add); }

Comparison compared(const Profile& before, const Profile& after) {
  std::vector<Profile> profiles{after};
  compare_with_baseline(profiles, profiles_from_json(profiles_to_json({before}, R"({"bpte":""})")), 0.1);
  return profiles[0].comparison.value();
}

TEST_CASE("a profile leaves the warm-up out, and accounts for all of an execution") {
  const Profile profile = steady(96);
  CHECK(profile.load == 30);
  CHECK(profile.first_run == 904);
  CHECK(profile.timing.samples == std::vector<double>(20, 100));
  CHECK(profile.delegated == 97);
  CHECK(profile.undelegated == 2);
  CHECK(profile.overhead == 1);
  CHECK(profile.noise.empty());
  REQUIRE(profile.operators.size() == 3);
  CHECK(*profile.operators[0].gflops == Approx(2 / 0.096));
  CHECK(profile.operators[1].calls == 2);
  CHECK(profile.operators[2].time.median == 1);
  CHECK(profile.kinds[0].kind == "convolution");
  CHECK_CONTAINS(to_text(profile, 1), "and 2 more with 3.0%");
}

TEST_CASE("scatter, drift and too few samples are each called noise") {
  CHECK_CONTAINS(made_up({50, 90, 50, 90, 50, 90, 50, 90, 50, 90, 50, 90}).noise.at(0), "middle half");
  CHECK_CONTAINS(made_up({96, 96, 96, 96, 96, 103, 103, 103, 103, 103}).noise.at(0), "moved by +7%");
  CHECK_CONTAINS(to_text(made_up({96, 96}), 0), "too noisy to trust: only 2 executions");
}

TEST_CASE("a baseline fails a slower model or operator, but not for noise or for a trifle") {
  CHECK(!compared(steady(96), steady(105)).regressed());
  CHECK(!compared(steady(96), steady(50)).regressed());
  CHECK(compared(steady(96), steady(108)).model.regressed);
  CHECK(!compared(steady(96), made_up({90, 126, 90, 126, 90, 126})).regressed());
  CHECK(!compared(steady(96), steady(96, 2)).regressed());

  const Comparison hidden = compared(steady(96), steady(90, 4));
  CHECK(!hidden.model.regressed);
  CHECK(hidden.operators[0].name == "aten::add.out");
  CHECK(hidden.regressed());
}

TEST_CASE("a baseline that compares nothing is refused") {
  Profile other = steady(96);
  other.method = "decode";
  CHECK_CONTAINS(error_of([&] { compared(other, steady(96)); }), "none of these");
  CHECK_CONTAINS(error_of([] { profiles_from_json(R"({"bundles":[]})"); }), "not written by bpte profile");
  CHECK_CONTAINS(error_of([] { profiles_from_json(R"({"profile_version":99})"); }), "version 99");
  CHECK_CONTAINS(error_of([] { profiles_from_json(R"({"profile_version":1,"profiles":[7]})"); }), "not a profile's");
  CHECK_CONTAINS(error_of([] { profiles_from_json(std::string(100'000, '[')); }), "nested too deeply");
}

// Never rewrite this file: it stands for the baselines that users have kept.
TEST_CASE("a profile of version 1 still opens") {
  const Profile profile = profiles_from_json(read_file("tests/profiling/profile_v1.json")).at(0);
  CHECK(profile.path == "tests/profiling/network.bpte");
  CHECK(profile.timing.typical.median > profile.operators.at(0).time.median);
  CHECK(profile.operators.size() == 3);
  CHECK(profile.operators[0].time.median > 0);
}

TEST_CASE("a board's ETDump may count cycles in 32 bits, and be followed by the rest of its buffer") {
  flatbuffers::FlatBufferBuilder builder;
  const auto event = [&](const char* name, int instruction, uint64_t start, uint64_t end) {
    return etdp::CreateEvent(builder,
                             etdp::CreateSpanDirect(builder, name, 0, instruction, -1, nullptr, nullptr, start, end));
  };
  const std::vector events{event("native_call_mm.out", 0, UINT32_MAX - 99, 300),
                           event("OPERATOR_CALL", 0, UINT32_MAX - 109, 310), event("OPERATOR_CALL", 1, 320, 330),
                           event("Method::execute", 0, UINT32_MAX - 149, 350)};
  const std::vector blocks{etdp::CreateBlockDirect(builder, "Execute", -1, &events)};
  etdp::FinishSizePrefixedDumpBuffer(builder, etdp::CreateDumpDirect(builder, 0, &blocks));
  std::vector<uint8_t> file(builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize());
  file.resize(4096);

  ProfileBuilder profiles(true);
  const std::array<TraceVisitor*, 1> visitors{&profiles};
  read_etdump(std::as_bytes(std::span(file)), "forward", visitors);
  const Profile profile = profiles.finish().at(0);
  CHECK(profile.operators.at(0).time.median == 400);
  CHECK(profile.overhead == 90);
  CHECK_CONTAINS(to_text(profile, 0), "median 500 cycles");
  CHECK_CONTAINS(error_of([&] { read_etdump(std::as_bytes(std::span(file).first(40)), "", visitors); }), "ETDump");
}

TEST_CASE("the source line is the innermost outside torch") {
  const SourceOrigin origin = users_frame(parse_stack_trace(
      "File \"/a/main.py\", line 3, in forward\n    return self.net(x)\n"
      "  File \"/a/net.py\", line 14, in forward\n    y = self.conv(x)\n        ^^^^\n"
      "  File \"/v/site-packages/torch/nn/modules/conv.py\", line 565, in forward\n    return conv(x)"));
  CHECK(origin.source == "/a/net.py:14");
  CHECK(origin.code == "y = self.conv(x)");
  CHECK(users_frame(parse_stack_trace("File \"/v/site-packages/torch/x.py\", line 1, in f")).source.empty());
}

TEST_CASE("operators have one kind under all their names") {
  for (const char* name : {"aten::addmm.out", "addmm.out", "aten.linear.default", "Fully Connected (NC, F32) GEMM"}) {
    CHECK(operator_kind(name) == kProductKind);
  }
  CHECK(operator_kind("xnnpack::ConvTranspose2d") == kConvolutionKind);
  CHECK(operator_kind("xnnpack::Convert") == "quantization");
  CHECK(operator_kind("aten::upsample_bilinear2d.vec_out") == "resizing");
}

TEST_CASE("a delegate's operators get a module only where no other node could be meant") {
  Profile profile;
  for (int node = 0; node < 2; ++node) {
    profile.operators.push_back(
        {{Kind::kDelegateOperator, "xnnpack::FullyConnected", 0, node}, std::string(kProductKind)});
  }
  const auto modules = [&](const MethodRecord& record) {
    Profile copy = profile;
    attribute(copy, {}, record);
    return copy.operators[0].origin.module + "," + copy.operators[1].origin.module;
  };
  MethodRecord record{{{"aten.linear.default", 1, {"q"}}, {"aten.linear.default", 2, {"k"}}}, {{0, {1, 2}}}};
  CHECK(modules(record) == ",");
  record.delegates[0].handles = {{"0", {2}}, {"1", {1}}};
  CHECK(modules(record) == "k,q");
  record.delegates[0].handles = {{"0", {2}}, {"1", {3}}};
  CHECK(modules(record) == ",");
  record.nodes[1].producers = {0};
  CHECK(modules(record) == "q,k");
}

}  // namespace
}  // namespace bpte::testing
