#pragma once

#include <string>

#include "host/report.h"

// docs/commands.md describes both.
namespace bpte {

std::string to_json(const RunReport& report);
std::string to_junit(const RunReport& report);

}  // namespace bpte
