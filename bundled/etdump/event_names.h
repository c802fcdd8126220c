#pragma once

#include <array>
#include <string_view>

// The names in an ETDump, for the writer and the reader.
namespace bpte::etdp {

// By TraceSite::Kind, up to kDelegateCall.
inline constexpr std::array<std::string_view, 7> kEventNames{"Program::load_method", "Method::init", "Method::execute",
                                                             "OPERATOR_CALL",        "MOVE_CALL",    "JF_CALL",
                                                             "DELEGATE_CALL"};

// An OPERATOR_CALL holds an event with this prefix and the operator's name, less its namespace.
inline constexpr std::string_view kKernelPrefix = "native_call_";

// The rest are our own. A fused kernel joins the names of its operators, and each that it absorbed has an event
// without length before it, as "fused:relu.out".
inline constexpr std::string_view kFusedJoint = " + ";
inline constexpr std::string_view kFusedPrefix = "fused:";
inline constexpr std::string_view kWarmUpBlock = "Warm-up";
// Starts the note of an event that ran on the GPU. The operator's name follows.
inline constexpr std::string_view kGpuNotePrefix = "gpu:";

}  // namespace bpte::etdp
