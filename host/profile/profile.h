#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/trace/trace.h"

// The results of `bpte profile`. Times are milliseconds or cycles for one execution, and medians unless named
// otherwise.
namespace bpte {

struct Estimate {
  double median = 0;
  double noise = 0;  // How far another run's median may be expected to lie from it.
};

// Where in the model an operator comes from. What was not recorded is empty.
struct SourceOrigin {
  std::string module;  // "features.0 (Conv2d)".
  std::string source;  // "model.py:12", with its folders.
  std::string code;
};

struct CoveredNode {
  std::string name;
  SourceOrigin origin;
};

struct OperatorRow {
  TraceSite site;
  std::string kind;
  Estimate time;  // A delegate call's is what the operators inside it leave over.
  double calls = 0;
  std::optional<double> gflops;
  SourceOrigin origin;
  std::vector<CoveredNode> covers;  // Of a delegate call.
};

struct KindRow {
  std::string kind;
  double time = 0;
  double calls = 0;
  std::optional<double> gflops;
};

struct Timing {
  Estimate typical;
  double min = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
  double spread = 0;            // The interquartile range over the median.
  std::vector<double> samples;  // In the order in which they ran.
};

// The model, or all of its operators of one name, then and now.
struct Change {
  std::string name;
  Estimate before;
  Estimate after;
  bool regressed = false;
};

struct Comparison {
  Change model;
  std::vector<Change> operators;  // The largest change first.

  bool regressed() const;
};

// One case of one method.
struct Profile {
  std::string path;
  std::string method;
  uint32_t case_index = 0;
  bool in_cycles = false;
  bool complete = true;  // False when its last execution did not end.
  std::string platform;
  uint32_t threads = 0;
  std::string etrecord;
  DeviceReading before;
  DeviceReading after;

  std::optional<double> load;
  std::optional<double> first_run;
  Timing timing;
  double delegated = 0;
  double undelegated = 0;
  double overhead = 0;
  std::vector<OperatorRow> operators;  // The slowest first, as are the kinds.
  std::vector<KindRow> kinds;
  std::vector<std::string> noise;  // Why the timing is not to be trusted, if it is not.
  std::vector<std::string> notes;
  std::optional<Comparison> comparison;

  std::string_view unit() const { return in_cycles ? "cycles" : "ms"; }
  double share_of(double time) const { return timing.typical.median > 0 ? time / timing.typical.median : 0; }
};

}  // namespace bpte
