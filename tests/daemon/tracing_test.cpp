#include <unistd.h>

#include <memory>
#include <random>

#include "daemon/sensors.h"
#include "daemon/trace_ring.h"
#include "tests/support/checks.h"
#include "tests/support/files.h"

namespace bpte::testing {
namespace {

TEST_CASE("at any moment, what a worker has sent and what its ring holds make up all that it wrote") {
  const auto ring = std::make_unique<TraceRing>();
  std::string sent, written;
  const auto text_of = [](Bytes bytes) {
    return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  RingSink sink(*ring, [&](Bytes bytes) { sent += text_of(bytes); });
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    const std::string piece(random() % (round % 8 == 0 ? 3 * TraceRing::kBytes : 100'000), static_cast<char>(round));
    sink.write(std::as_bytes(std::span(piece)));
    written += piece;
    if (round % 3 == 0) sink.pause();
    const bool is_whole = sent + text_of(ring->after(sent.size())) == written;
    REQUIRE(is_whole);
  }
  ring->written = UINT64_MAX;
  CHECK(ring->after(sent.size()).empty());
}

TEST_CASE("sensors give what the board exposes, and nothing for the rest") {
  const TempFolder root;
  CHECK(read_sensors(root.path()).cpu.empty());
  CHECK(read_sensors(root.path()).millidegrees == 0);

  root.write("proc/cpuinfo", "processor\t: 0\nCPU part\t: 0xd0b\n");
  root.write("proc/device-tree/model", std::string("Some Board 5\0", 13));
  root.write("proc/self/status", "VmPeak:\t 9 kB\nVmHWM:\t    2048 kB\n");
  root.write("sys/class/thermal/thermal_zone0/temp", "41000\n");
  root.write("sys/class/thermal/thermal_zone1/temp", "57500\n");
  for (int64_t cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    const std::string folder = "sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpufreq/";
    root.write(folder + "scaling_governor", "ondemand\n");
    root.write(folder + "scaling_cur_freq", "2400000\n");
  }
  const DeviceReading reading = read_sensors(root.path());
  CHECK(reading.cpu == "Some Board 5");
  CHECK(reading.governor == "ondemand");
  CHECK(reading.kilohertz == 2'400'000);
  CHECK(reading.millidegrees == 57'500);
  CHECK(reading.peak_bytes == 2 << 20);
}

}  // namespace
}  // namespace bpte::testing
