#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "bundled/plan.h"

namespace bpte {

// Interpolates between the nearest of `sorted`, which is not empty. `share` is from 0 to 1.
double quantile(std::span<const double> sorted, double share);

// Half the width of the median's 95% confidence interval, from the order statistics.
double median_uncertainty(std::span<const double> sorted);

// Decides how often a case is executed: the plan's warm-up, then its repeats or, where the plan has a time limit,
// fewer once the median is steady or the time is up.
class Pacer {
 public:
  explicit Pacer(const RunPlan& plan) : plan_(plan), warm_ups_left_(plan.warm_up) {}

  bool is_warming_up() const { return warm_ups_left_ > 0; }
  bool is_done() const { return done_; }
  // Takes an execution's time, and the time since the first began.
  void record(double milliseconds, double elapsed_seconds);
  // The times after the warm-up.
  std::span<const double> sorted_samples();

 private:
  bool is_steady();

  const RunPlan& plan_;
  uint32_t warm_ups_left_;
  std::vector<double> samples_;
  size_t next_check_ = 0;
  bool done_ = false;
};

}  // namespace bpte
