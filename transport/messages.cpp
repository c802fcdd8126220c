#include "transport/messages.h"

#include <fmt/core.h>

namespace bpte {

std::string software_version() { return BPTE_VERSION; }

std::string describe_version_conflict(const Hello& client, const Welcome& daemon) {
  return fmt::format("the client (bpte {}) speaks protocol {} and the daemon (bpte {}) protocol {}: upgrade the {}",
                     client.software, client.protocol, daemon.software, daemon.protocol,
                     client.protocol < daemon.protocol ? "client" : "daemon");
}

}  // namespace bpte
