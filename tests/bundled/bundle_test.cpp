#include "bundled/bundle.h"

#include <rapidcheck.h>

#include "bundled/verdict.h"
#include "tests/support/bundle_writer.h"
#include "tests/support/checks.h"
#include "tests/support/files.h"

namespace bpte::testing {
namespace {

Buffer buffer_of(std::string_view text) { return Buffer(std::as_bytes(std::span(text))); }

Verdict read(const Buffer& file) {
  try {
    const Bundle bundle(file.bytes());
    return {};
  } catch (const std::exception& error) {
    return verdict_of(error);
  }
}

void check_invalid(const Buffer& file, const std::string& words) {
  const Verdict verdict = read(file);
  CHECK(verdict.status == Status::kInvalid);
  CHECK_CONTAINS(verdict.message, words);
}

Buffer with_input(const StoredTensor& tensor) { return write_bundle({{"forward", {{{tensor}, {}}}}}); }

TEST_CASE("an exported bundle gives its methods, inputs and expected outputs") {
  const Buffer file = buffer_of(read_file(bundle_path("two_methods")));
  const Bundle bundle(file.bytes());
  REQUIRE(bundle.suites().size() == 2);
  CHECK(bundle.suites()[1].method == "increment");
  CHECK(bundle.suites()[1].case_count == 3);
  const TestCase test = bundle.read_case(1, 2);
  CHECK(std::get<Tensor>(test.inputs.at(0)).sizes == Dims{4});
  CHECK(std::get<Tensor>(test.inputs.at(0)).as<float>()[1] == 4.5F);
  CHECK(std::get<Tensor>(test.expected.at(0)).as<float>()[1] == 5.5F);
}

TEST_CASE("files that are not bundles are named for what they are") {
  check_invalid(buffer_of(""), "empty");
  check_invalid(buffer_of("abc"), "3 bytes");
  check_invalid(buffer_of("version https://git-lfs.github.com/spec/v1\n"), "LFS");
  check_invalid(buffer_of("....ET12...."), "plain .pte");
  check_invalid(buffer_of(read_file("tests/bundles/external_weights.ptd")), "--data");
  check_invalid(buffer_of("....BP09...."), "newer");
  check_invalid(buffer_of("just some text"), "not a bundled program");
  check_invalid(write_bundle({}, 3), "version 3 is newer");
}

TEST_CASE("a tensor must agree with itself") {
  check_invalid(with_input({{1, 2}, {3}}), "forward case 0: input 0: f32 [3] needs 12 bytes and the file holds 8");
  check_invalid(with_input({{}, {-1}}), "negative");
  check_invalid(with_input({{}, {1 << 30, 1 << 30, 1 << 30}, {0, 1, 2}}), "too large");
  check_invalid(with_input({{1, 2}, {1, 2}, {1, 1}}), "dim order");
  check_invalid(with_input({{1}, std::vector(17, 1)}), "17 dimensions");
  check_invalid(with_input({{1}, {1}, {0}, 99}), "not a scalar type");
}

TEST_CASE("a tensor keeps its dim order") {
  const Buffer file = with_input({{1, 2, 3, 4, 5, 6}, {2, 3}, {1, 0}});
  CHECK(std::get<Tensor>(Bundle(file.bytes()).read_case(0, 0).inputs[0]).strides == Dims{1, 2});
}

TEST_CASE("a bundle may have more tables than the verifier allows by default") {
  const std::vector<StoredTensor> values(25, StoredTensor{{1}});
  const Buffer file = write_bundle({{"forward", std::vector<StoredCase>(10'001, {values, values})}});
  CHECK(Bundle(file.bytes()).suites()[0].case_count == 10'001);
}

TEST_CASE("a cut file is invalid, and changed bytes never escape as another kind of fault") {
  const std::string whole = read_file(bundle_path("state_fresh"));
  for (size_t size = 0; size < whole.size(); ++size) {
    REQUIRE(read(buffer_of(whole.substr(0, size))).status == Status::kInvalid);
  }
  CHECK(rc::check([&] {
    std::string changed = whole;
    for (int i = 0; i < 20; ++i) changed[*rc::gen::resize(100, rc::gen::inRange<size_t>(8, whole.size()))] ^= 0x55;
    RC_ASSERT(read(buffer_of(changed)).status != Status::kError);
  }));
}

}  // namespace
}  // namespace bpte::testing
