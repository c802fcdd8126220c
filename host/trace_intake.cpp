#include "host/trace_intake.h"

#include "runtime/core/error.h"

namespace bpte {

void TraceIntake::take(size_t task, const TraceChunk& chunk) {
  Stream& stream = streams_[task];
  if (stream.visitors.empty()) {
    for (TraceConsumer* consumer : consumers_) stream.visitors.push_back(&consumer->begin(tasks_, task));
  }
  stream.reader.read(chunk.data, stream.visitors);
  if (chunk.cut) stream.reader = {};
}

void TraceIntake::end(size_t task, RunReport& report) {
  if (streams_.erase(task) == 0) return;
  for (TraceConsumer* consumer : consumers_) {
    try {
      consumer->end(task, report.bundles[task]);
    } catch (const Error& error) {
      report.problems.emplace_back(error.what());
    }
  }
}

}  // namespace bpte
