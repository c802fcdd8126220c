#include <doctest/doctest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "runtime/graph/operator.h"
#include "runtime/graph/signature.h"

namespace bpte {
namespace {

std::string operator_table() {
  std::string table = "| Operator | In stock ExecuTorch 1.6 |\n|---|---|\n";
  for (const Operator& op : all_operators()) {
    if (!op.has(kInternal)) table += fmt::format("| `{}` | {} |\n", op.name, op.has(kNotInStock) ? "no" : "yes");
  }
  return table;
}

TEST_CASE("docs/operators.md lists the operator table") {
  constexpr std::string_view kMarker = "<!-- generated -->\n";
  std::stringstream text;
  text << std::ifstream("docs/operators.md").rdbuf();
  const size_t marker = text.str().find(kMarker);
  REQUIRE(marker != std::string::npos);
  const std::string current = text.str().substr(0, marker + kMarker.size()) + "\n" + operator_table();
  if (std::getenv("BPTE_UPDATE_DOCS") != nullptr) std::ofstream("docs/operators.md") << current;
  CHECK_MESSAGE((text.str() == current), "the page is out of date; its first part says how to update it");
}

TEST_CASE("each row has its own name, a signature and a way to run") {
  for (const Operator& op : all_operators()) {
    CAPTURE(op.name);
    CHECK(find_operator(op.name) == &op);
    CHECK(op.signature.find(" -> ") != std::string_view::npos);
    CHECK((signature_of(op).results() == Signature::Results::kView ? op.view != nullptr : op.reference || op.expand));
  }
  CHECK(find_operator("acme::warp.out") == nullptr);
}

}  // namespace
}  // namespace bpte
