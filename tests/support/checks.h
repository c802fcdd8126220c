#pragma once

#include <doctest/doctest.h>

#include <exception>
#include <ostream>
#include <string>
#include <string_view>

#define CHECK_CONTAINS(text, part) ::bpte::testing::check_contains((text), (part), __LINE__)

namespace bpte::testing {

inline void check_contains(const std::string& text, const std::string& part, int line) {
  INFO("line ", line, ": '", text, "' should contain '", part, "'");
  CHECK(text.find(part) != std::string::npos);
}

// The text of what `work` throws.
template <class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace bpte::testing
