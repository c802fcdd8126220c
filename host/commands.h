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
  std::string html;
  std::string etdump;
  bool fail_fast = false;
  bool verbose = false;
};

int run_command(const RunArguments& arguments);

struct ProfileArguments {
  RunArguments run;  // Its paths may name ETDump files in place of bundles.
  std::optional<double> max_seconds;
  uint32_t warm_up = 5;
  std::string etrecord;
  std::string baseline;
  double threshold_percent = 10;
  std::string perfetto;
  uint32_t top = 20;
  bool cycles = false;  // An ETDump's times are not nanoseconds.
};

int profile_command(const ProfileArguments& arguments);

struct DevicesArguments {
  std::vector<std::string> devices;
  std::string key_file;
};

int devices_command(const DevicesArguments& arguments);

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
