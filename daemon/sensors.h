#pragma once

#include <string>

#include "runtime/trace/trace.h"

namespace bpte {

// What /proc and /sys under `root` say of the device and of this process. The temperature is the hottest zone's.
DeviceReading read_sensors(const std::string& root = "");

// Starts this process's peak memory anew, where the kernel allows that.
void reset_peak_memory();

}  // namespace bpte
