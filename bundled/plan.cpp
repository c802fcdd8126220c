#include "bundled/plan.h"

#include <fnmatch.h>

namespace bpte {
namespace {

bool lists(const std::vector<uint32_t>& numbers, std::optional<uint32_t> number) {
  return numbers.empty() || (number && std::ranges::find(numbers, *number) != numbers.end());
}

template <class... Fields>
void overlay(Settings& base, const Settings& top, Fields... fields) {
  ((base.*fields = top.*fields ? top.*fields : base.*fields), ...);
}

}  // namespace

bool matches_any(const std::vector<std::string>& globs, std::string_view text) {
  return globs.empty() || std::ranges::any_of(globs, [&](const std::string& glob) {
           return glob == text || fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
         });
}

bool Selector::covers(const Place& place) const {
  return (place.method ? matches_any(methods, *place.method) : methods.empty()) && lists(cases, place.index) &&
         lists(outputs, place.output);
}

Settings RunPlan::settings_at(const Place& place) const {
  Settings result;
  for (const Rule& rule : rules) {
    if (!rule.selector.covers(place)) continue;
    overlay(result, rule.settings, &Settings::rtol, &Settings::atol, &Settings::int_steps, &Settings::metric,
            &Settings::rms_error, &Settings::rms_warning, &Settings::first_output_only, &Settings::state,
            &Settings::timeout, &Settings::skip);
  }
  return result;
}

}  // namespace bpte
