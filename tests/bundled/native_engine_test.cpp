#include <doctest/doctest.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <new>
#include <random>
#include <set>

#include "bundled/engine.h"
#include "runtime/core/error.h"
#include "tests/support/files.h"

// The runtime on whole exporter-made programs.
namespace {
std::atomic<size_t> allocations;
}  // namespace

// Not inlined, so that the compiler does not pair `free` with `new`.
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  void* memory = std::malloc(size + 1);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size + 1);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace bpte::testing {
namespace {

std::set<std::string> bundles_in(const char* folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".bpte") paths.insert(entry.path());
  }
  REQUIRE(!paths.empty());
  return paths;
}

Buffer contents_of(const std::string& path) {
  const std::string text = read_file(path);
  return Buffer(std::as_bytes(std::span(text)));
}

TEST_CASE("a repeat with the same shapes allocates nothing") {
  for (const char* folder : {"tests/runtime_bundles", "tests/runtime_bundles/aten"}) {
    for (const std::string& path : bundles_in(folder)) {
      const Buffer file = contents_of(path);
      const Bundle bundle(file.bytes());
      Program program(bundle.program());
      for (uint32_t suite = 0; suite < bundle.suites().size(); ++suite) {
        const std::unique_ptr<Method> method = program.load_method(bundle.suites()[suite].method);
        const TestCase test = bundle.read_case(suite, 0);
        method->execute(test.inputs);
        const size_t before = allocations;
        method->execute(test.inputs);
        const size_t made = allocations - before;
        CHECK_MESSAGE(made == 0, path);
      }
    }
  }
}

// Ends a damaged program that loops for ever.
class Fuel : public Observer {
 public:
  void enter(int /*instruction*/, std::string_view /*name*/) override { require(--left_ > 0, "out of fuel"); }

 private:
  int left_ = 2000;
};

// BPTE_DAMAGE_ROUNDS and BPTE_DAMAGE_FOLDER widen this, for a run under the sanitizers.
TEST_CASE("a damaged program is refused or runs, and never crashes") {
  const char* rounds = std::getenv("BPTE_DAMAGE_ROUNDS");
  const char* folder = std::getenv("BPTE_DAMAGE_FOLDER");
  int invalid = 0;
  int ran = 0;
  for (const std::string& path : bundles_in(folder != nullptr ? folder : "tests/runtime_bundles")) {
    const Buffer file = contents_of(path);
    const Bundle bundle(file.bytes());
    const TestCase test = bundle.read_case(0, 0);
    for (int round = 0; round < (rounds != nullptr ? std::atoi(rounds) : 2000); ++round) {
      INFO(path, ", round ", round);
      std::mt19937_64 random(round);
      const Buffer damaged(bundle.program());
      for (uint64_t count = 1 + random() % 2; count > 0; --count) {
        // Most fields are small numbers of 4 bytes, so their low bytes give the most new programs.
        std::byte& byte = damaged.data()[random() % damaged.size() & ~uint64_t{round % 4 != 0 ? 3U : 0U}];
        byte = static_cast<std::byte>(random() % 2 == 0 ? random() : static_cast<uint64_t>(byte) + random() % 5 - 2);
      }
      try {
        Fuel fuel;
        Program program(damaged.bytes(), {}, {.rewrite = round % 3 != 0, .memory_limit = 1 << 24, .observer = &fuel});
        program.load_method(bundle.suites()[0].method)->execute(test.inputs);
        ++ran;
      } catch (const Error& error) {
        invalid += error.fault() == Fault::kInvalid;
      }
    }
  }
  CHECK(invalid > 0);
  CHECK(ran > 0);
}

}  // namespace
}  // namespace bpte::testing
