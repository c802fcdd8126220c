#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bundled/engine.h"

namespace bpte {

struct ExternalCommand {
  std::string folder;  // Private to this engine, and emptied by it.
  double ticks_per_second = 1e9;
  std::vector<std::string> words;  // With placeholders.
};

// Runs a command once for each execution, and reads the outputs from the ETDump that it writes. The command stays in
// this process's group, so that a timeout kills it and all that it has started.
std::unique_ptr<Engine> make_external_engine(ExternalCommand command);

}  // namespace bpte
