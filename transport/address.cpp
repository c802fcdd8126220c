#include "transport/address.h"

#include <sys/un.h>

#include <charconv>

#include "runtime/core/error.h"

namespace bpte {

Address Address::parse(std::string_view text) {
  constexpr std::string_view kLocalPrefix = "unix:";
  if (text.starts_with(kLocalPrefix)) {
    const std::string_view path = text.substr(kLocalPrefix.size());
    constexpr size_t kLongestPath = sizeof(sockaddr_un::sun_path) - 1;
    require(!path.empty() && path.size() <= kLongestPath, "the socket path in '{}' must have 1 to {} bytes", text,
            kLongestPath);
    return {.path = std::string(path)};
  }
  const size_t colon = text.rfind(':');
  require(colon != std::string_view::npos && colon > 0, "the address '{}' is not HOST:PORT or unix:PATH", text);
  std::string_view host = text.substr(0, colon);
  if (host.size() > 2 && host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  Address result{.host = std::string(host)};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + colon + 1, end, result.port);
  require(parsed.ec == std::errc{} && parsed.ptr == end, "the port in '{}' is not a number from 0 to 65535", text);
  return result;
}

std::string Address::text() const {
  if (is_local()) return "unix:" + path;
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace bpte
