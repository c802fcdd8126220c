#pragma once

#include <cstdint>
#include <string>

#include "transport/messages.h"

namespace bpte {

// The cores in this process's affinity mask.
uint32_t usable_cores();

// Such as "pi5 (aarch64, 4 cores)". Without a label it is the host name.
std::string describe_device(const std::string& label);

// This loads the GPUs' drivers, so it is for a worker to call.
Hardware survey_hardware();

}  // namespace bpte
