#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bpte {

// HOST:PORT, [IPV6]:PORT or unix:PATH.
struct Address {
  std::string path;  // Empty for TCP.
  std::string host;
  uint16_t port = 0;

  // Throws Error.
  static Address parse(std::string_view text);

  bool is_local() const { return !path.empty(); }
  std::string text() const;
};

}  // namespace bpte
