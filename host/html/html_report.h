#pragma once

#include <string>

namespace bpte {

// One page that needs nothing else, from the JSON report of a run or a profile.
std::string to_html(const std::string& json);

}  // namespace bpte
