#include "host/printable.h"

#include <fmt/core.h>

#include <boost/nowide/utf/utf.hpp>
#include <cstdio>

namespace bpte {
namespace {

namespace utf = boost::nowide::utf;

bool is_harmless(utf::code_point point) {
  const auto within = [&](utf::code_point first, utf::code_point last) { return point >= first && point <= last; };
  const bool is_control = point < 0x20 || within(0x7F, 0x9F);
  const bool changes_layout = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  return utf::is_valid_codepoint(point) && !is_control && !changes_layout && !within(0xFFFE, 0xFFFF);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (const auto* start = text.begin(); start != text.end();) {
    const auto* next = start;
    if (is_harmless(utf::utf_traits<char>::decode(next, text.end()))) {
      result.append(start, next);
      start = next;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*start++));
    }
  }
  return result;
}

void complain(std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("bpte: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace bpte
