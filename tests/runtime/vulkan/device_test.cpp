#include <filesystem>
#include <fstream>

#include "tests/runtime/vulkan/harness.h"

// What the delegate asks of the device, and how it keeps within its limits.
namespace bpte::testing {
namespace {

using enum DType;
using vulkan::Gpu;

// Counts the calls of one of volk's functions, and passes them on.
template <auto kPointer>
class Counted {
 public:
  Counted() : replaced_(*kPointer, [](auto... arguments) { return ++count, real_(arguments...); }) { count = 0; }

  static inline int count = 0;

 private:
  using Function = std::remove_pointer_t<decltype(kPointer)>;
  static inline Function real_ = nullptr;
  const Function saved_ = real_ = *kPointer;
  Replaced<Function> replaced_;
};

Builder chain_of(int length, int64_t elements) {
  Builder b;
  ValueId x = b.varying(b.tensor(kF32, {elements}));
  for (int i = 0; i < length; ++i) x = apply(b, "aten::neg.out", {x}, kF32, 1);
  return b;
}

TEST_CASE("commands are recorded once, and again when a shape changes") {
  const Builder b = chain_of(1, 8);
  Blob blob(b);
  const Counted<&vkBeginCommandBuffer> recordings;
  const std::vector<double> whole = blob.run();
  CHECK(blob.run() == whole);
  CHECK(recordings.count == 1);
  blob.input(0).sizes = {3};
  CHECK(blob.run() == std::vector(whole.begin(), whole.begin() + 3));
  CHECK(recordings.count == 2);
}

TEST_CASE("a size can come from a shape, or from a value that the GPU computed") {
  Builder b;
  const auto number = [&](std::string_view row, std::vector<ValueId> inputs) {
    const ValueId result = b.graph.add({.kind = Value::Kind::kScalar, .dynamic = true});
    b.add(row, std::move(inputs), {result});
    return result;
  };
  const ValueId x = apply(b, "aten::abs.out", {b.varying(b.values(kI32, {6}, {-1, 2, 3, 4, 5, 6}))}, kI32, 1);
  const ValueId start = number("et_vk::select_as_symint", {x, b.integer(0), b.integer(0)});
  const ValueId length = number("aten::sym_size.int", {x, b.integer(0)});
  const ValueId end = number("executorch_prim::sub.Scalar", {length, b.integer(1)});
  const ValueId part = apply(b, "aten::slice_copy.Tensor_out", {x, b.integer(0), start, end, b.integer(1)}, kI32, 1);
  apply(b, "aten::mul.Scalar_out", {part, length}, kI32, 1);
  Blob blob(b);
  CHECK(blob.run() == std::vector<double>{12, 18, 24, 30});
  *blob.input(0).as<int32_t>() = -3;
  CHECK(blob.run() == std::vector<double>{24, 30});
  blob.input(0).sizes = {5};
  CHECK(blob.run() == std::vector<double>{20});
}

TEST_CASE("barriers stand only between dependent dispatches, and views and epilogues take none") {
  Builder b;
  const ValueId x = b.varying(b.tensor(kF32, {4, 8}));
  const auto layer = [&](ValueId input) {
    const ValueId product = apply(b, "aten::linear.out", {input, b.tensor(kF32, {8, 8}), b.none()}, kF32, 2);
    return apply(b, "aten::view_copy.out", {product, b.integers({32})}, kF32, 1);
  };
  const ValueId left = apply(b, "aten::relu.out", {layer(x)}, kF32, 1);
  const ValueId right = apply(b, "aten::relu.out", {layer(x)}, kF32, 1);
  apply(b, "aten::mul.out", {left, right}, kF32, 1);
  for (const bool rewrite : {true, false}) {
    Blob blob(b, {.rewrite = rewrite});
    const Counted<&vkCmdDispatch> dispatches;
    const Counted<&vkCmdPipelineBarrier> barriers;
    const std::vector<double> actual = blob.run();
    CHECK(dispatches.count == (rewrite ? 3 : 5));
    // Every command buffer also begins and ends with one.
    if (rewrite) CHECK(barriers.count == 1 + 2);
    CHECK(difference(actual, Blob(b, all_on_cpu()).run(), 1e-5) == "");
  }
}

TEST_CASE("a missing barrier fails the run under validation") {
  const Builder b = chain_of(2, 8);
  Blob blob(b);
  const Replaced no_barriers(vkCmdPipelineBarrier, [](auto...) {});
  CHECK(message_of(Fault::kRefused, [&] { blob.run(); }).find("SYNC-HAZARD") != std::string::npos);
}

TEST_CASE("intermediates share memory, within the method's limit") {
  const Builder b = chain_of(40, 1 << 16);
  CHECK(Blob(b, {.memory_limit = 5 << 18}).run() == contents_of(b.graph.values[0].tensor));
  CHECK(message_of(Fault::kRefused, [&] { Blob(b, {.memory_limit = 1 << 18}).run(); }).find("of GPU memory") !=
        std::string::npos);
}

TEST_CASE("many constants take few allocations, and the limit on them is kept") {
  Builder b;
  ValueId x = b.varying(b.tensor(kF32, {900}));
  for (int i = 0; i < 100; ++i) x = apply(b, "aten::minimum.out", {x, b.tensor(kF32, {900})}, kF32, 1);
  Gpu& gpu = Gpu::open("");
  const Replaced few(gpu.limits.allocation_count, gpu.allocations + 8);
  CHECK(Blob(b).run() == Blob(b, all_on_cpu()).run());
  gpu.limits.allocation_count = gpu.allocations + 1;
  CHECK(message_of(Fault::kRefused, [&] { Blob(b).run(); }).find("allocations") != std::string::npos);
}

TEST_CASE("work is split to fit small limits on dispatches and bindings") {
  Builder b;
  const ValueId x = strided_input(b, kF32, {30, 20, 25});
  apply(b, "aten::minimum.out", {x, b.tensor(kF32, {20, 25})}, kF32, 3);
  const ValueId indices = b.varying(b.generated(kI32, {50}, [&] { return b.random.between(0, 999); }));
  apply(b, "aten::embedding.out", {b.tensor(kF32, {1000, 24}), indices, b.integer(-1), b.flag(false), b.flag(false)},
        kF32, 2);
  apply(b, "aten::linear.out", {strided_input(b, kF32, {3, 40}), b.tensor(kF32, {301, 40}), b.tensor(kF32, {301})},
        kF32, 2);
  Builder too_large;
  apply(too_large, "aten::_softmax.out",
        {too_large.varying(too_large.tensor(kF32, {5000})), too_large.integer(0), too_large.flag(false)}, kF32, 1);
  for_each_profile([&] {
    vulkan::Limits& limits = Gpu::open("").limits;
    const Replaced short_grid(limits.groups_per_dimension, 9);
    const Replaced small_bindings(limits.binding_words, 4096);
    static PFN_vkCmdDispatch real = vkCmdDispatch;
    const Replaced checked(vkCmdDispatch, [](VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
      CHECK(std::max(x, y) <= 9);
      real(commands, x, y, z);
    });
    check_against_cpu(b, 1e-4);
    CHECK(message_of(Fault::kUnsupported, [&] { Blob(too_large).run(); }).find("16384 bytes") != std::string::npos);
  });
}

// Lavapipe leaves a loop that has run 65535 times.
TEST_CASE("long sums are whole, or refused") {
  const auto ones = [](Builder& b, const Dims& sizes) { return b.generated(kF32, sizes, [] { return 1; }); };
  Builder b;
  const ValueId row = b.varying(ones(b, {1, 250000}));
  apply(b, "aten::sum.IntList_out", {row, b.integers({1}), b.flag(false), b.none()}, kF32, 1);
  apply(b, "aten::linear.out", {row, ones(b, {1, 250000}), b.none()}, kF32, 2);
  apply(b, "aten::linear.out", {b.varying(ones(b, {8, 60000})), ones(b, {8, 60000}), b.none()}, kF32, 2);
  for_each_profile([&] { check_against_cpu(b, 0); });
  const Replaced short_loops(Gpu::open("").limits.loop_steps, 1000);
  CHECK(message_of(Fault::kUnsupported, [&] { Blob(b).run(); }).find("limit of 1000") != std::string::npos);
}

TEST_CASE("a GPU is chosen by index or by name") {
  const std::vector<GpuInfo> gpus = list_gpus();
  CHECK(&Gpu::open("0") == &Gpu::open(""));
  CHECK(Gpu::open(gpus.back().name.substr(2)).physical().info.name == gpus.back().name);
  CHECK(message_of(Fault::kRefused, [] { Gpu::open("99"); }).starts_with("there is no GPU '99': 0 is " + gpus[0].name));
}

TEST_CASE("the pipeline cache is saved, loaded, and ignored when it is damaged") {
  const Gpu& gpu = Gpu::open("");
  static size_t loaded_bytes = 0;
  static PFN_vkCreatePipelineCache real = vkCreatePipelineCache;
  const Replaced noting(vkCreatePipelineCache,
                        [](VkDevice device, const VkPipelineCacheCreateInfo* info, auto... rest) {
                          loaded_bytes = info->initialDataSize;
                          return real(device, info, rest...);
                        });
  const auto start_and_save = [&] {
    vulkan::Pipelines pipelines(gpu.physical().handle, gpu.device(), false);
    pipelines.get({vulkan::Shader::kMap, 64, 0, 0, {1}});
    pipelines.save();
    return pipelines.cache_file();
  };
  const std::filesystem::path file = start_and_save();
  start_and_save();
  CHECK(loaded_bytes > 0);
  std::ofstream(file, std::ios::app) << 'x';
  start_and_save();
  CHECK(loaded_bytes == 0);
  start_and_save();
  CHECK(loaded_bytes > 0);
}

TEST_CASE("bad data is an error that names its node, and the blob runs on") {
  for_each_profile([] {
    Builder b;
    const ValueId indices = b.varying(b.values(kI32, {3}, {1, 5, 2}));
    apply(b, "aten::div.out_mode", {b.values(kI32, {}, {10}), indices, b.graph.add_string("floor")}, kI32, 1);
    apply(b, "aten::index_select.out", {b.values(kF32, {5}, {0, 10, 20, 30, 40}), b.integer(0), indices}, kF32, 1);
    Blob blob(b);
    const auto complaint = [&] { return message_of(Fault::kRefused, [&] { blob.run(); }); };
    int32_t& second = blob.input(0).as<int32_t>()[1];
    CHECK(complaint() ==
          "node 1 (aten::index_select.out): argument 'index' holds index 5, which is out of range for size 5");
    second = -1;
    CHECK(complaint().find("holds index -1") != std::string::npos);
    second = 0;
    CHECK(complaint().starts_with("node 0 (aten::div.out_mode): integer division by zero"));
    second = 4;
    CHECK(blob.run() == std::vector<double>{10, 2, 5, 10, 40, 20});

    const std::array<int64_t, 3> wide{1, (int64_t{1} << 32) + 1, 2};
    blob.input(0) = Tensor::contiguous(kI64, {3}, wide.data());
    CHECK(complaint().find("4294967297") != std::string::npos);
  });
}

}  // namespace
}  // namespace bpte::testing
