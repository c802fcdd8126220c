#pragma once

#include <cstdint>
#include <string>

namespace bpte {

// The cores in this process's affinity mask.
uint32_t usable_cores();

// Such as "pi5 (aarch64, 4 cores)". Without a label it is the host name.
std::string describe_device(const std::string& label);

}  // namespace bpte
