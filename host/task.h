#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bundled/plan.h"
#include "bundled/verdict.h"

namespace bpte {

// What a bpte.toml rule says about results, as opposed to how to get them.
struct Annotation {
  Selector selector;
  std::optional<Status> expect;
  bool skip = false;
  std::string reason;
};

struct WeightsFile {
  std::string path;
  size_t last_use = 0;  // The last task that needs it.
};

// One bundle and all that is to be done with it.
struct Task {
  std::string path;
  std::optional<Verdict> settled;  // Its verdict, when that is known without a device.
  RunPlan plan;
  std::vector<WeightsFile> weights;
  std::string settings_path;
  std::vector<Annotation> annotations;
};

}  // namespace bpte
