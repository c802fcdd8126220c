#include "daemon/sensors.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace bpte {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line.substr(0, line.find('\0'));
}

// From a file of "KEY : VALUE" lines.
std::string field(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t value = line.find_first_not_of(" \t:", key.size());
    if (line.starts_with(key) && value != std::string::npos) return line.substr(value);
  }
  return {};
}

int64_t amount(const std::string& text) { return std::clamp<int64_t>(std::atoll(text.c_str()), 0, INT64_MAX >> 10); }

int64_t hottest_zone(const std::string& folder) {
  int64_t hottest = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator zone(folder, error), end; !error && zone != end; zone.increment(error)) {
    hottest = std::max(hottest, amount(first_line(zone->path() / "temp")));
  }
  return hottest;
}

}  // namespace

DeviceReading read_sensors(const std::string& root) {
  const std::string frequency = fmt::format("{}/sys/devices/system/cpu/cpu{}/cpufreq/", root, sched_getcpu());
  std::string cpu = field(root + "/proc/cpuinfo", "model name");
  // Arm kernels name the board, not the core.
  if (cpu.empty()) cpu = first_line(root + "/proc/device-tree/model");
  return {.cpu = cpu,
          .governor = first_line(frequency + "scaling_governor"),
          .kilohertz = amount(first_line(frequency + "scaling_cur_freq")),
          .millidegrees = hottest_zone(root + "/sys/class/thermal"),
          .peak_bytes = amount(field(root + "/proc/self/status", "VmHWM")) << 10};
}

void reset_peak_memory() { std::ofstream("/proc/self/clear_refs") << "5"; }

}  // namespace bpte
