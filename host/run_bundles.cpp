#include "host/run_bundles.h"

#include <algorithm>
#include <chrono>

#include "daemon/server.h"
#include "host/client.h"
#include "host/etdump/etdump_folder.h"
#include "runtime/core/error.h"

namespace bpte {
namespace {

void connect_devices(const RunArguments& arguments, EventLoop& loop, Client& client) {
  std::string device;
  try {
    for (const std::string& text : arguments.devices) {
      device = text;
      client.add_device(connect_to(loop, text, arguments.key_file), text);
    }
  } catch (const Error& error) {
    client.abort(fmt::format("cannot use {}: {}", device, error.what()));
  }
}

bool filter_matched_nothing(const RunArguments& arguments, const RunReport& report) {
  const Selector& filter = arguments.choices.plan.filter;
  return !(filter.methods.empty() && filter.cases.empty()) &&
         std::ranges::all_of(report.bundles, [](const BundleReport& bundle) {
           return bundle.cases.empty() && bundle.verdict.status == Status::kSkipped;
         });
}

RunReport run_tasks(const RunArguments& arguments, Console& console, const std::vector<TraceConsumer*>& consumers) {
  EventLoop loop;
  std::optional<Server> private_daemon;
  std::shared_ptr<Channel> private_channel;
  // First, so that a worker starts while the bundles are being found.
  if (arguments.devices.empty()) private_channel = private_daemon.emplace(loop, DaemonSettings{}).connect();

  const std::vector<Task> tasks = plan_tasks(arguments.paths, arguments.choices);
  Client client(
      loop, tasks, arguments.fail_fast, [&](const RunReport& report) { console.update(report); }, consumers);
  const auto is_missing = [](const Task& task) { return task.settled && task.settled->status == Status::kInvalid; };
  if (std::ranges::all_of(tasks, is_missing)) {
    client.abort("no bundle was found");
  } else if (private_channel) {
    client.add_device(std::move(private_channel), "");
  } else {
    connect_devices(arguments, loop, client);
  }
  loop.on_interrupt([&] { client.abort("the run was interrupted"); });
  return client.run();
}

}  // namespace

RunReport run_bundles(RunArguments arguments, Console& console, std::vector<TraceConsumer*> consumers) {
  const auto start = std::chrono::steady_clock::now();
  RunReport report;
  try {
    std::optional<EtdumpFolder> dumps;
    if (!arguments.etdump.empty()) consumers.push_back(&dumps.emplace(arguments.etdump));
    RunPlan& plan = arguments.choices.plan;
    if (!consumers.empty()) plan.trace = std::max(plan.trace, TraceLevel::kTimes);
    plan.error_pictures = !arguments.html.empty();
    report = run_tasks(arguments, console, consumers);
    if (filter_matched_nothing(arguments, report)) report.problems.emplace_back("no case matches --method and --case");
  } catch (const std::exception& error) {
    report.problems.emplace_back(error.what());
  }
  report.seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  return report;
}

}  // namespace bpte
