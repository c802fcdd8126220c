#include "host/profile/profile_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "bundled/pacer.h"
#include "host/operator_names.h"

namespace bpte {
namespace {

using Kind = TraceSite::Kind;

constexpr size_t kFewestTrustedSamples = 10;
constexpr double kWidestTrustedSpread = 0.10;
constexpr double kLargestTrustedDrift = 0.05;
// XNNPACK truncates each time to whole microseconds, which would overstate the rate of anything shorter.
constexpr double kShortestRatedMilliseconds = 0.005;
constexpr double kMeanTruncationMilliseconds = 0.0005;
constexpr double kLargestUnremarkedShare = 0.05;

double interquartile_range(std::span<const double> sorted) { return quantile(sorted, 0.75) - quantile(sorted, 0.25); }

// Samples that follow one another are not independent, so the confidence interval alone would be too narrow.
Estimate estimate(std::vector<double> samples) {
  std::ranges::sort(samples);
  return {quantile(samples, 0.5), std::max(median_uncertainty(samples), interquartile_range(samples) / 2)};
}

Timing timing_of(const std::vector<double>& samples) {
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  const Estimate typical = estimate(sorted);
  return {.typical = typical,
          .min = sorted.front(),
          .p90 = quantile(sorted, 0.9),
          .p99 = quantile(sorted, 0.99),
          .max = sorted.back(),
          .spread = typical.median > 0 ? interquartile_range(sorted) / typical.median : 0,
          .samples = samples};
}

std::vector<std::string> reasons_for_doubt(const Timing& timing) {
  const std::vector<double>& samples = timing.samples;
  if (samples.size() < kFewestTrustedSamples) {
    return {fmt::format("only {} execution{} measured", samples.size(), samples.size() == 1 ? " was" : "s were")};
  }
  std::vector<std::string> reasons;
  if (timing.spread > kWidestTrustedSpread) {
    reasons.push_back(fmt::format("the middle half of the times spans {:.0f}% of the median", 100 * timing.spread));
  }
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  const double drift = estimate({middle, samples.end()}).median / estimate({samples.begin(), middle}).median - 1;
  if (std::abs(drift) > kLargestTrustedDrift) {
    reasons.push_back(fmt::format("the median moved by {:+.0f}% from the first half to the second", 100 * drift));
  }
  return reasons;
}

std::optional<double> rate(double flops, double milliseconds, bool in_cycles) {
  if (in_cycles || flops == 0 || milliseconds <= 0) return std::nullopt;
  return flops / milliseconds / 1e6;
}

std::string kind_of(const TraceSite& site) {
  if (site.kind == Kind::kDelegateCall) return "delegate call";
  return std::string(site.kind == Kind::kJump ? "control flow" : operator_kind(site.name));
}

std::vector<KindRow> sum_by_kind(const std::vector<OperatorRow>& operators) {
  struct Sum {
    KindRow row;
    double flops = 0;
    double rated_time = 0;
  };
  std::map<std::string, Sum> sums;
  for (const OperatorRow& each : operators) {
    Sum& sum = sums[each.kind];
    sum.row = {each.kind, sum.row.time + each.time.median, sum.row.calls + each.calls};
    if (!each.gflops) continue;
    sum.flops += *each.gflops * 1e6 * each.time.median;
    sum.rated_time += each.time.median;
  }
  std::vector<KindRow> kinds;
  kinds.reserve(sums.size());
  for (const auto& [kind, sum] : sums) kinds.emplace_back(sum.row).gflops = rate(sum.flops, sum.rated_time, false);
  std::ranges::stable_sort(kinds, std::greater(), &KindRow::time);
  return kinds;
}

}  // namespace

void ProfileBuilder::block(const TraceBlock& block) {
  abandon_execution();
  block_ = block;
  case_ = nullptr;
  if (block.phase == TraceBlock::Phase::kLoad) return;
  case_ = &cases_[{block.method, block.case_index}];
  if (block.round == 0) *case_ = {.first_run = case_->first_run};
  execution_ = {block.phase == TraceBlock::Phase::kMeasured ? &case_->measured : &case_->warm_up};
}

void ProfileBuilder::span(const TraceSite& site, uint64_t start, uint64_t end) {
  const double time = static_cast<double>(end - start) / (in_cycles_ ? 1 : 1e6);
  if (site.kind == Kind::kLoad) loads_.try_emplace(block_.method, time);
  if (execution_.tally == nullptr || site.kind < Kind::kExecute) return;
  if (site.kind == Kind::kExecute) {
    if (!case_->first_run) case_->first_run = time;
    return close_execution(time);
  }
  if (site.is_inside_delegate()) {
    execution_.inside_delegate += time;
    return add_time(site, time);
  }
  const bool is_delegate = site.kind == Kind::kDelegateCall;
  (is_delegate ? execution_.delegated : execution_.undelegated) += time;
  add_time(site, std::max(0.0, time - std::exchange(execution_.inside_delegate, 0)));
}

void ProfileBuilder::reading(const DeviceReading& reading) {
  if (!before_) before_ = reading;
  if (case_ != nullptr) case_->after = reading;
}

void ProfileBuilder::add_time(const TraceSite& site, double time) {
  Tally& tally = *execution_.tally;
  const auto key = std::tie(site.instruction, site.node, site.kind, site.name, site.implementation);
  auto found = tally.rows.find(key);
  if (found == tally.rows.end()) found = tally.rows.emplace(key, Row{site}).first;
  Row& row = found->second;
  if (std::exchange(row.last_execution, tally.totals.size()) != tally.totals.size()) row.times.push_back(0);
  row.times.back() += time;
  row.flops += static_cast<double>(site.flops);
  ++row.calls;
  execution_.has_spans = true;
}

void ProfileBuilder::close_execution(double total) {
  const Execution ended = std::exchange(execution_, {});
  ended.tally->totals.push_back(total);
  ended.tally->delegated.push_back(ended.delegated);
  ended.tally->undelegated.push_back(ended.undelegated);
  ended.tally->overheads.push_back(std::max(0.0, total - ended.delegated - ended.undelegated));
}

// What an execution did before it failed still counts, as it may be all that there is.
void ProfileBuilder::abandon_execution() {
  if (execution_.tally != nullptr) case_->broke_off = true;
  if (execution_.has_spans) close_execution(execution_.delegated + execution_.undelegated);
  execution_ = {};
}

void ProfileBuilder::fill(Profile& profile, Tally& tally) const {
  const auto executions = static_cast<double>(tally.totals.size());
  profile.timing = timing_of(tally.totals);
  profile.noise = reasons_for_doubt(profile.timing);
  profile.delegated = estimate(tally.delegated).median;
  profile.undelegated = estimate(tally.undelegated).median;
  profile.overhead = estimate(tally.overheads).median;
  for (auto& [key, row] : tally.rows) {
    row.times.resize(tally.totals.size());
    OperatorRow result{row.site, kind_of(row.site), estimate(std::move(row.times)),
                       static_cast<double>(row.calls) / executions};
    if (row.site.kind != Kind::kDelegateOperator || result.time.median >= kShortestRatedMilliseconds) {
      result.gflops = rate(row.flops / executions, result.time.median, in_cycles_);
    }
    profile.operators.push_back(std::move(result));
  }
  std::ranges::stable_sort(profile.operators, std::greater(), [](const OperatorRow& row) { return row.time.median; });
  profile.kinds = sum_by_kind(profile.operators);
  const auto is_truncated = [](const OperatorRow& row) { return row.site.name.starts_with("xnnpack::"); };
  const double lost =
      kMeanTruncationMilliseconds * static_cast<double>(std::ranges::count_if(profile.operators, is_truncated));
  if (profile.share_of(lost) > kLargestUnremarkedShare) {
    profile.notes.emplace_back("XNNPACK times its operators in whole microseconds; the rest counts to the call itself");
  }
}

std::vector<Profile> ProfileBuilder::finish() {
  abandon_execution();
  std::vector<Profile> profiles;
  for (auto& [key, each] : cases_) {
    Tally& tally = each.measured.totals.empty() ? each.warm_up : each.measured;
    if (tally.totals.empty()) continue;
    Profile profile{.method = key.first,
                    .case_index = key.second,
                    .in_cycles = in_cycles_,
                    .complete = !each.broke_off,
                    .before = before_.value_or(DeviceReading{}),
                    .after = each.after,
                    .first_run = each.first_run};
    if (const auto load = loads_.find(key.first); load != loads_.end()) profile.load = load->second;
    if (each.broke_off) profile.notes.emplace_back("the last execution did not end; its times are of what came before");
    fill(profile, tally);
    profiles.push_back(std::move(profile));
  }
  return profiles;
}

}  // namespace bpte
