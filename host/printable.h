#pragma once

#include <string>
#include <string_view>

namespace bpte {

// The text as one line of valid UTF-8 that cannot steer a terminal or break XML. Control characters, line breaks,
// direction overrides and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);

// Writes "bpte: MESSAGE" to standard error.
void complain(std::string_view message);

}  // namespace bpte
