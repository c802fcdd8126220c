#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/profile/profile.h"

namespace bpte {

struct StackFrame {
  std::string file;
  int line = 0;
  std::string code;
};

// From Python's text form, outermost first.
std::vector<StackFrame> parse_stack_trace(std::string_view text);

// The innermost frame that is not inside PyTorch or ExecuTorch, if there is one. It has no module.
SourceOrigin users_frame(std::span<const StackFrame> frames);

}  // namespace bpte
