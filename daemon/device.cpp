#include "daemon/device.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <thread>

namespace bpte {

uint32_t usable_cores() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return std::max(1U, std::thread::hardware_concurrency());
}

std::string describe_device(const std::string& label) {
  utsname system{};
  uname(&system);
  const uint32_t cores = usable_cores();
  return fmt::format("{} ({}, {} core{})", label.empty() ? system.nodename : label.c_str(), system.machine, cores,
                     cores == 1 ? "" : "s");
}

}  // namespace bpte
