#pragma once

#include <map>
#include <string>

#include "host/profile/profile.h"

namespace bpte {

struct Instruction {
  TraceSite::Kind kind = TraceSite::Kind::kKernel;
  std::string name;     // Of the operator or backend; empty if that is not known.
  SourceOrigin origin;  // From the program's own stack traces.
};

// A method's instructions by index.
struct Outline {
  std::map<int32_t, Instruction> instructions;
  bool is_whole = false;
};

// Throws Error.
Outline outline_of_program(Bytes pte, const std::string& method_name);

// The instructions that ran, for when there is only an ETDump.
Outline outline_of_profile(const Profile& profile);

}  // namespace bpte
