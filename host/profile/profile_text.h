#pragma once

#include <string>

#include "host/profile/profile.h"

namespace bpte {

// For a terminal. `top` is how many operators to list, 0 for all.
std::string to_text(const Profile& profile, size_t top);

}  // namespace bpte
