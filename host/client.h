#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "host/device_link.h"
#include "host/report.h"
#include "host/trace_intake.h"

namespace bpte {

// Shares tasks out among devices and gathers the results.
class Client {
 public:
  // `on_progress` is called whenever the report has grown. The traces of tasks that ask for one go to `consumers`.
  Client(EventLoop& loop, const std::vector<Task>& tasks, bool fail_fast,
         std::function<void(const RunReport&)> on_progress, std::vector<TraceConsumer*> consumers = {});

  void add_device(std::shared_ptr<Channel> channel, const std::string& address);
  // Ends the run as failed. What has not finished is reported as `error`.
  void abort(const std::string& problem);
  // Runs the loop until every task has a verdict, then drops the connections.
  RunReport run();

 private:
  void submit_tasks();
  void add_case(size_t task, CaseResult&& result);
  void end_task(size_t task, const Verdict& verdict, bool whole);
  void lose_device(const std::string& problem);
  void stop(const Verdict& for_the_rest);

  EventLoop& loop_;
  const std::vector<Task>& tasks_;
  const bool fail_fast_;
  const std::function<void(const RunReport&)> on_progress_;
  std::vector<std::unique_ptr<DeviceLink>> links_;
  TraceIntake traces_;
  RunReport report_;
  size_t next_task_ = 0;
  size_t next_link_ = 0;
  size_t unfinished_;
  std::optional<Verdict> stopped_;
};

}  // namespace bpte
