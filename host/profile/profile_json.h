#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/profile/profile.h"

// The stored form of profiles, which docs/profiling.md describes. Every later release must read what this one writes.
namespace bpte {

inline constexpr int kProfileVersion = 1;

// `run_json` is a run's JSON report, to which this adds.
std::string profiles_to_json(const std::vector<Profile>& profiles, const std::string& run_json);

// Reads back what a comparison needs. Throws Error.
std::vector<Profile> profiles_from_json(std::string_view text);

}  // namespace bpte
