#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "daemon/server.h"
#include "host/client.h"
#include "host/commands.h"
#include "host/console.h"
#include "host/printable.h"
#include "host/report_formats.h"
#include "runtime/core/error.h"

namespace bpte {
namespace {

// Emptied before the run, so that a bad path shows at once and an earlier run's report is never taken for this one's.
class ReportFile {
 public:
  using Format = std::string (*)(const RunReport&);

  ReportFile(const std::string& path, Format format) : what_("cannot write the report " + path), format_(format) {
    const std::string suffix = std::filesystem::path(path).extension();
    require(suffix != ".bpte" && suffix != ".pte" && suffix != ".ptd", "{}: that would overwrite a model's file",
            what_);
    file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    require_system(static_cast<bool>(file_), what_);
  }

  // Returns false after saying why.
  bool write(const RunReport& report) {
    try {
      const std::string text = format_(report);
      write_all(file_, std::as_bytes(std::span(text)), what_);
      require_system(close(file_.release()) == 0, what_);
      return true;
    } catch (const Error& error) {
      complain(error.what());
      return false;
    }
  }

 private:
  std::string what_;
  Format format_;
  Descriptor file_;
};

std::vector<ReportFile> open_reports(const RunArguments& arguments) {
  std::vector<ReportFile> files;
  if (!arguments.json.empty()) files.emplace_back(arguments.json, to_json);
  if (!arguments.junit.empty()) files.emplace_back(arguments.junit, to_junit);
  std::error_code error;
  require(files.size() < 2 || !std::filesystem::equivalent(arguments.json, arguments.junit, error),
          "--json and --junit name the same file");
  return files;
}

void connect_devices(const RunArguments& arguments, EventLoop& loop, Client& client) {
  std::string device;
  try {
    std::optional<Key> key;
    for (const std::string& text : arguments.devices) {
      device = text;
      const Address address = Address::parse(text);
      if (!address.is_local() && !key && !arguments.key_file.empty()) key = read_key_file(arguments.key_file);
      client.add_device(connect(loop, address, key), text);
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

RunReport run_bundles(const RunArguments& arguments, Console& console) {
  EventLoop loop;
  std::optional<Server> private_daemon;
  std::shared_ptr<Channel> private_channel;
  // First, so that a worker starts while the bundles are being found.
  if (arguments.devices.empty()) private_channel = private_daemon.emplace(loop, DaemonSettings{}).connect();

  const std::vector<Task> tasks = plan_tasks(arguments.paths, arguments.choices);
  Client client(loop, tasks, arguments.fail_fast, [&](const RunReport& report) { console.update(report); });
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

int run_command(const RunArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<ReportFile> files = open_reports(arguments);
  Console console(stdout, arguments.verbose || arguments.choices.plan.timed);
  RunReport report;
  try {
    report = run_bundles(arguments, console);
    if (filter_matched_nothing(arguments, report)) report.problems.emplace_back("no case matches --method and --case");
  } catch (const std::exception& error) {
    report.problems.emplace_back(error.what());
  }
  report.seconds = Seconds(std::chrono::steady_clock::now() - start).count();

  console.finish(report);
  for (const std::string& problem : report.problems) complain(problem);
  bool written = true;
  for (ReportFile& file : files) written &= file.write(report);
  return written ? report.exit_status() : kExitRunFailed;
}

}  // namespace bpte
