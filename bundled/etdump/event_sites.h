#pragma once

#include <optional>
#include <string_view>

#include "runtime/trace/trace.h"

// What the stock runtime's events mean, whether they come from a file or from the runtime itself.
namespace bpte::etdp {

std::optional<TraceSite::Kind> kind_of_event(std::string_view name);

// Nothing for the stock Vulkan backend's phases, which overlap its dispatches.
std::optional<TraceSite> site_of_delegate_event(int32_t instruction, int32_t node, std::string_view label,
                                                std::string_view note);

}  // namespace bpte::etdp
