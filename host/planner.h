#pragma once

#include <string>
#include <vector>

#include "host/task.h"

namespace bpte {

// What the command line says about the bundles, which overrides any bpte.toml.
struct Choices {
  RunPlan plan;  // Without rules.
  Settings settings;
  std::optional<std::string> engine;
  std::vector<std::string> data;
};

// One task for each file, and for each *.bpte under each folder in the order of their names. A path that yields none
// gets a task that is settled as `invalid`. Throws for a faulty bpte.toml.
std::vector<Task> plan_tasks(const std::vector<std::string>& paths, const Choices& choices);

}  // namespace bpte
