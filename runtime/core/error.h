#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace bpte {

enum class Fault {
  kInvalid,      // The file is damaged or is not what it should be.
  kUnsupported,  // The file is sound, but needs an operator, dtype or backend that is missing.
  kRefused,      // Bad input data, missing weights, or a limit.
};

// The one exception that the runtime throws on purpose. Its message is a sentence for the user.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}

  Fault fault() const { return fault_; }

  // The same error with "CONTEXT: " in front.
  Error within(std::string_view context) const;

 private:
  Fault fault_;
};

[[noreturn]] void throw_error(Fault fault, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(Fault fault, fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(fault, format, fmt::make_format_args(args...));
}

// For facts about the data of one run.
template <class... Args>
void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) throw_error(Fault::kRefused, format, fmt::make_format_args(args...));
}

// For facts about a file's structure.
template <class... Args>
void verify(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) throw_error(Fault::kInvalid, format, fmt::make_format_args(args...));
}

}  // namespace bpte
