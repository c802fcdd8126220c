#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bpte {

inline constexpr const char* kSuiteSettingsName = "bpte.toml";

// The top level of a bpte.toml, or one of its [[rule]] tables. docs/settings.md describes each key.
struct SuiteRule {
  // What it applies to. An empty list stands for all.
  std::vector<std::string> bundles;  // Globs, from the file's folder.
  std::vector<std::string> methods;
  std::vector<uint32_t> cases;
  std::vector<uint32_t> outputs;

  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<uint64_t> int_steps;
  std::optional<std::string> metric;
  std::optional<double> rms_error;
  std::optional<double> rms_warning;
  std::optional<bool> first_output_only;
  std::optional<std::string> state;
  std::optional<double> timeout;
  std::optional<std::string> engine;
  std::optional<std::vector<std::string>> method_order;
  std::optional<std::vector<std::string>> data;  // Ready to open.
  std::optional<bool> skip;
  std::optional<std::string> expect;
  std::string reason;
};

// The top level, then the rules in order. Throws std::runtime_error, naming the file and the line.
std::vector<SuiteRule> read_suite_settings(const std::string& path);

}  // namespace bpte
