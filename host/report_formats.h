#pragma once

#include <string>
#include <string_view>

#include "host/report.h"

// docs/commands.md describes both.
namespace bpte {

std::string to_json(const RunReport& report);
std::string to_junit(const RunReport& report);

// A JSON string, with U+FFFD for what is not UTF-8.
std::string json_quoted(std::string_view text);

}  // namespace bpte
