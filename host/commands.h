#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/planner.h"

// Each command returns the exit status, and throws when it cannot even begin.
namespace bpte {

inline constexpr int kExitRunFailed = 2;

struct RunArguments {
  std::vector<std::string> paths;
  std::vector<std::string> devices;
  std::string key_file;
  Choices choices;
  std::string json;
  std::string junit;
  bool fail_fast = false;
  bool verbose = false;
};

int run_command(const RunArguments& arguments);

// What is set here overrides the file.
struct ServeArguments {
  std::string config;
  std::optional<std::string> listen;
  std::optional<std::string> key_file;
  std::optional<std::string> label;
  std::optional<uint32_t> workers;
};

int serve_command(const ServeArguments& arguments);

// Parses the arguments and carries out the command.
int run_command_line(int count, const char* const* arguments);

}  // namespace bpte
