#include "host/profile/baseline.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "runtime/core/error.h"

namespace bpte {
namespace {

// A slower operator fails only if it costs the model this much of the threshold, so tiny ones cannot.
constexpr double kOperatorShareOfThreshold = 0.25;

bool is_of_one_file(const std::vector<Profile>& profiles) {
  return std::ranges::all_of(profiles, [&](const Profile& each) { return each.path == profiles[0].path; });
}

// By path, or else by file name where that leaves no doubt. With `any_name` the names need not agree.
const Profile* counterpart(const Profile& profile, const std::vector<Profile>& baseline, bool any_name) {
  const auto name_of = [](const Profile& each) { return std::filesystem::path(each.path).filename(); };
  std::vector<const Profile*> found;
  for (const Profile& each : baseline) {
    if (!each.complete || each.method != profile.method || each.case_index != profile.case_index ||
        each.in_cycles != profile.in_cycles) {
      continue;
    }
    if (each.path == profile.path) return &each;
    if (any_name || name_of(each) == name_of(profile)) found.push_back(&each);
  }
  return found.size() == 1 ? found[0] : nullptr;
}

double growth_beyond_noise(const Change& change) {
  return change.after.median - change.before.median - change.after.noise - change.before.noise;
}

// Operators go by name, which survives a new export as instruction numbers do not.
Comparison compare(const Profile& before, const Profile& after, double threshold) {
  Comparison result{{"model", before.timing.typical, after.timing.typical}};
  result.model.regressed = growth_beyond_noise(result.model) > threshold * result.model.before.median;
  std::map<std::string, Change> changes;
  const auto add = [&](const Profile& profile, Estimate Change::*side) {
    for (const OperatorRow& row : profile.operators) {
      Estimate& sum = changes[row.site.name].*side;
      sum = {sum.median + row.time.median, sum.noise + row.time.noise};
    }
  };
  add(before, &Change::before);
  add(after, &Change::after);
  for (auto& [name, change] : changes) {
    change.name = name;
    const double base = std::max(change.before.median, kOperatorShareOfThreshold * result.model.before.median);
    // One that is new may only have taken another's place, and the model's time tells.
    change.regressed = change.before.median > 0 && growth_beyond_noise(change) > threshold * base;
    result.operators.push_back(change);
  }
  std::ranges::stable_sort(result.operators, std::greater(), [](const Change& change) {
    return std::pair(change.regressed, std::abs(change.after.median - change.before.median));
  });
  return result;
}

}  // namespace

bool Comparison::regressed() const { return model.regressed || std::ranges::any_of(operators, &Change::regressed); }

void compare_with_baseline(std::vector<Profile>& profiles, const std::vector<Profile>& baseline, double threshold) {
  const bool any_name = is_of_one_file(profiles) && is_of_one_file(baseline);
  bool compared = false;
  for (Profile& profile : profiles) {
    const Profile* before = profile.complete ? counterpart(profile, baseline, any_name) : nullptr;
    if (before == nullptr) {
      profile.notes.emplace_back("the baseline has nothing to compare this with");
      continue;
    }
    compared = true;
    profile.comparison = compare(*before, profile, threshold);
    if (before->platform != profile.platform || before->threads != profile.threads) {
      profile.notes.push_back(
          fmt::format("the baseline was taken elsewhere: {}, threads: {}", before->platform, before->threads));
    }
    if (!before->noise.empty()) profile.notes.push_back("the baseline was too noisy to trust: " + before->noise[0]);
  }
  require(compared, "it has none of these models, methods and cases");
}

}  // namespace bpte
