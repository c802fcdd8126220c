#pragma once

#include <vector>

#include "host/profile/profile.h"

namespace bpte {

// Gives each profile that has a counterpart in `baseline` its comparison, and the others a note. `threshold` is a
// share of the earlier time. Throws Error if none has one.
void compare_with_baseline(std::vector<Profile>& profiles, const std::vector<Profile>& baseline, double threshold);

}  // namespace bpte
