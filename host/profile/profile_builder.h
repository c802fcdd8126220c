#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "host/profile/profile.h"

namespace bpte {

// Sums up the trace of one bundle or ETDump.
class ProfileBuilder final : public TraceVisitor {
 public:
  explicit ProfileBuilder(bool in_cycles = false) : in_cycles_(in_cycles) {}

  void block(const TraceBlock& block) override;
  void span(const TraceSite& site, uint64_t start, uint64_t end) override;
  void reading(const DeviceReading& reading) override;

  // One for each case that traced anything, from its last try.
  std::vector<Profile> finish();

 private:
  struct Row {
    TraceSite site;
    std::vector<double> times;  // One for each execution that reached it.
    size_t last_execution = SIZE_MAX;
    uint64_t calls = 0;
    double flops = 0;
  };

  // Over some executions of one case.
  struct Tally {
    std::map<std::tuple<int32_t, int32_t, TraceSite::Kind, std::string, std::string>, Row, std::less<>> rows;
    std::vector<double> totals, delegated, undelegated, overheads;
  };

  struct Case {
    std::optional<double> first_run;
    Tally measured;
    Tally warm_up;
    DeviceReading after;
    bool broke_off = false;
  };

  struct Execution {
    Tally* tally = nullptr;
    double delegated = 0;
    double undelegated = 0;
    double inside_delegate = 0;
    bool has_spans = false;
  };

  void add_time(const TraceSite& site, double time);
  void close_execution(double total);
  void abandon_execution();
  void fill(Profile& profile, Tally& tally) const;

  const bool in_cycles_;
  std::map<std::string, double> loads_;
  std::map<std::pair<std::string, uint32_t>, Case> cases_;
  std::optional<DeviceReading> before_;
  TraceBlock block_;
  Case* case_ = nullptr;
  Execution execution_;
};

}  // namespace bpte
