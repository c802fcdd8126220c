#include "bundled/pacer.h"

#include <algorithm>
#include <cmath>

namespace bpte {
namespace {

constexpr size_t kFewestSamples = 3;
constexpr size_t kFewestSteadySamples = 30;
// A shorter burst can sit inside one frequency step or one quiet moment.
constexpr double kShortestSteadySeconds = 0.5;
constexpr double kSteadyUncertainty = 0.005;
constexpr double kWarmUpShareOfTime = 0.25;

}  // namespace

double quantile(std::span<const double> sorted, double share) {
  const double position = share * static_cast<double>(sorted.size() - 1);
  const double below = std::floor(position);
  return std::lerp(sorted[static_cast<size_t>(below)], sorted[static_cast<size_t>(std::ceil(position))],
                   position - below);
}

double median_uncertainty(std::span<const double> sorted) {
  const double reach = std::min(0.5, 0.98 / std::sqrt(static_cast<double>(sorted.size())));
  return (quantile(sorted, 0.5 + reach) - quantile(sorted, 0.5 - reach)) / 2;
}

void Pacer::record(double milliseconds, double elapsed_seconds) {
  const bool limited = plan_.steady_seconds > 0;
  if (is_warming_up()) {
    warm_ups_left_ = limited && elapsed_seconds > plan_.steady_seconds * kWarmUpShareOfTime ? 0 : warm_ups_left_ - 1;
    return;
  }
  samples_.push_back(milliseconds);
  done_ = samples_.size() >= plan_.repeat;
  if (done_ || !limited || samples_.size() < kFewestSamples) return;
  done_ = elapsed_seconds >= plan_.steady_seconds || (elapsed_seconds >= kShortestSteadySeconds && is_steady());
}

bool Pacer::is_steady() {
  if (samples_.size() < std::max(kFewestSteadySamples, next_check_)) return false;
  next_check_ = samples_.size() * 5 / 4;
  const std::span<const double> sorted = sorted_samples();
  return median_uncertainty(sorted) <= kSteadyUncertainty * quantile(sorted, 0.5);
}

std::span<const double> Pacer::sorted_samples() {
  std::ranges::sort(samples_);
  return samples_;
}

}  // namespace bpte
