#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "config/daemon_settings.h"
#include "host/commands.h"
#include "host/printable.h"
#include "transport/messages.h"

namespace bpte {
namespace {

// CLI11's own conversions read 010 as octal, an empty string as 0, and let NaN through a range check.
template <class T>
T parse_number(const std::string& option, const std::string& text, T least, T most) {
  T value{};
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size() && value >= least && value <= most) {
    return value;
  }
  throw CLI::ValidationError(option, fmt::format("'{}' is not a {} from {} to {}", text,
                                                 std::is_integral_v<T> ? "whole number" : "number", least, most));
}

// Declares the options of one command. Every value goes through a string, which keeps CLI11's templates small.
class Options {
 public:
  Options(CLI::App& app, const std::string& name, const std::string& help)
      : command_(*app.add_subcommand(name, help)) {}

  CLI::App& command() { return command_; }

  // Given twice, an option calls `take` twice.
  CLI::Option* add(const std::string& name, const std::string& type, const std::string& help,
                   const std::function<void(const std::string&)>& take) {
    const auto take_each = [=](const CLI::results_t& values) {
      for (const std::string& value : values) {
        if (value.empty()) throw CLI::ValidationError(name, "the value is empty");
        take(value);
      }
      return true;
    };
    return command_.add_option(name, CLI::callback_t(take_each), help)->type_name(type)->take_all();
  }

  template <class Target>
  void text(const std::string& name, const std::string& type, Target& target, const std::string& help) {
    add(name, type, help, [&target](const std::string& value) { target = value; });
  }

  CLI::Option* list(const std::string& name, const std::string& type, std::vector<std::string>& target,
                    const std::string& help) {
    return add(name, type, help, [&target](const std::string& value) { target.push_back(value); });
  }

  template <class T, class Target>
  CLI::Option* number(const std::string& name, Target& target, T least, T most, const std::string& help) {
    return add(name, std::is_integral_v<T> ? "N" : "X", help,
               [=, &target](const std::string& value) { target = parse_number(name, value, least, most); });
  }

  template <class Enum, size_t kCount>
  void choice(const std::string& name, std::optional<Enum>& target, const std::array<std::string_view, kCount>& names,
              const std::string& help) {
    std::string type;
    for (const std::string_view each : names) type.append(type.empty() ? "" : "|").append(each);
    add(name, type, help, [=, &target](const std::string& value) {
      target = from_name<Enum>(names, value);
      if (!target) throw CLI::ValidationError(name, fmt::format("'{}' is not one of {}", value, type));
    });
  }

  template <class Target>
  void flag(const std::string& name, Target& target, const std::string& help, bool value = true) {
    command_.add_flag_callback(
        name, [=, &target] { target = value; }, help);
  }

 private:
  CLI::App& command_;
};

void declare_judging(Options& options, Settings& settings) {
  constexpr double kLargest = 1e300;
  options.number("--rtol", settings.rtol, 0.0, kLargest, "Relative tolerance for floating and complex outputs");
  options.number("--atol", settings.atol, 0.0, kLargest, "Absolute tolerance for floating and complex outputs");
  options.number<uint64_t>("--int-steps", settings.int_steps, 0, INT64_MAX, "How far an integer output may be off");
  options.choice("--metric", settings.metric, kMetricNames, "Judge floating outputs by element, or by RMS error");
  options.number("--rms-error", settings.rms_error, 0.0, kLargest, "Under --metric rms, fail above this (0.1)");
  options.number("--rms-warning", settings.rms_warning, 0.0, kLargest, "Under --metric rms, warn above this (1e-5)");
  options.flag("--first-output-only", settings.first_output_only, "Compare only each case's first output");
}

void declare_execution(Options& options, Choices& choices) {
  RunPlan& plan = choices.plan;
  options.text("--engine", "NAME", choices.engine,
               "What runs the programs: native, executorch or one from the daemon's settings");
  options.text("--gpu", "N|NAME", plan.gpu, "The GPU for Vulkan blobs, by number or part of its name (0)");
  options.choice("--state", choices.settings.state, kStatePolicyNames, "What becomes of mutable buffers between cases");
  options.list("--method-order", "A,B", plan.method_order, "Under --state shared, the methods to run first")
      ->delimiter(',');
  options.list("--data", "FILE.ptd", choices.data, "External weights; may be repeated");
  options.number<uint32_t>("--repeat", plan.repeat, 1, kMostRepeats, "Execute, compare and time each case N times")
      ->each([&plan](const std::string& /*value*/) { plan.timed = true; });
  options.number<uint32_t>("--threads", plan.threads, 1, kMostThreads, "Threads for each execution");
  options.number("--timeout", choices.settings.timeout, 1e-3, 1e9, "Seconds for each case, and to load each method");
  options.flag("--reference-kernels", plan.reference_kernels, "Use the plain kernels, not the tuned ones");
  options.flag("--no-rewrite", plan.rewrite, "Do not fold, fuse or change layouts at load", false);
}

void declare_reports(Options& options, RunArguments& run) {
  options.text("--json", "FILE", run.json, "Write a JSON report");
  options.text("--html", "FILE", run.html, "Write a report as one self-contained page");
  options.text("--etdump", "DIR", run.etdump, "Trace, and write NAME.METHOD.etdp for each bundle and method");
  const auto log_values = [&](const std::string& name, TraceLevel level, const std::string& help) {
    TraceLevel& trace = run.choices.plan.trace;
    options.command()
        .add_flag_callback(
            name, [level, &trace] { trace = std::max(trace, level); }, help)
        ->needs("--etdump");
  };
  log_values("--dump-outputs", TraceLevel::kOutputs, "Add each case's outputs, in NAME.METHOD.debug.bin");
  log_values("--dump-intermediates", TraceLevel::kIntermediates,
             "Add what every instruction writes too; implies --no-rewrite");
}

void declare_devices(Options& options, std::vector<std::string>& devices, std::string& key_file) {
  options.list("--device", "ADDRESS", devices, "A daemon, as HOST:PORT or unix:PATH; may be repeated");
  options.text("--key-file", "FILE", key_file, "The secret shared with daemons on TCP");
}

// What `run` and `profile` have in common.
void declare_bundles(Options& options, RunArguments& run) {
  Selector& filter = run.choices.plan.filter;
  options.list("paths", "PATH", run.paths, "Bundles, or folders to search for *.bpte")
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  declare_devices(options, run.devices, run.key_file);
  options.list("--method", "GLOB", filter.methods, "Run only these methods; may be repeated");
  options
      .add("--case", "N,M", "Run only these cases, counted from 0",
           [&filter](const std::string& value) {
             filter.cases.push_back(parse_number<uint32_t>("--case", value, 0, INT32_MAX));
           })
      ->delimiter(',');
  declare_judging(options, run.choices.settings);
  declare_execution(options, run.choices);
  declare_reports(options, run);
}

void declare_run(Options& options, RunArguments& run) {
  declare_bundles(options, run);
  options.flag("-x,--fail-fast", run.fail_fast, "Stop at the first failure");
  options.text("--junit", "FILE", run.junit, "Write a JUnit XML report");
  options.flag("-v,--verbose", run.verbose, "List what passes too, with latencies");
}

void declare_profile(Options& options, ProfileArguments& profile) {
  declare_bundles(options, profile.run);
  options.number<uint32_t>("--warm-up", profile.warm_up, 0, kMostRepeats, "Executions before the measured ones (5)");
  options.number("--max-seconds", profile.max_seconds, 1e-3, 1e6, "Stop repeating a case after this long (5)");
  options.text("--etrecord", "FILE", profile.etrecord, "For module paths and source lines (NAME.etrecord)");
  options.text("--baseline", "FILE", profile.baseline, "Compare with an earlier profile's --json");
  options
      .number("--threshold", profile.threshold_percent, 0.0, 1e6, "Percent slower than the baseline that fails (10)")
      ->needs("--baseline");
  options.text("--perfetto", "FILE", profile.perfetto, "Write a trace for ui.perfetto.dev");
  options.number<uint32_t>("--top", profile.top, 0, INT32_MAX, "How many operators to print; 0 for all (20)");
  options.flag("--cycles", profile.cycles, "The times in the .etdp files are cycles, not nanoseconds");
}

void declare_serve(Options& options, ServeArguments& serve) {
  options.text("--listen", "ADDRESS", serve.listen, "HOST:PORT or unix:PATH; port 0 takes a free one");
  options.text("--config", "FILE", serve.config, "Settings in TOML, which flags override");
  options.text("--key-file", "FILE", serve.key_file, "The secret shared with clients, created if absent");
  options.text("--label", "NAME", serve.label, "The device's name in reports");
  options.number<uint32_t>("--workers", serve.workers, 1, kMostWorkers, "Worker processes (one for each core)");
}

}  // namespace

int run_command_line(int count, const char* const* arguments) {
  CLI::App app("Runs ExecuTorch bundled programs and judges their outputs.", "bpte");
  app.set_version_flag("--version", fmt::format("bpte {} (protocol {})", software_version(), kProtocolVersion));
  app.require_subcommand(0, 1);
  RunArguments run;
  Options run_options(app, "run", "Run every case of the bundles, here or on a daemon");
  declare_run(run_options, run);
  ProfileArguments profile;
  Options profile_options(app, "profile", "Time bundles operator by operator, or read .etdp files");
  declare_profile(profile_options, profile);
  DevicesArguments devices;
  Options devices_options(app, "devices", "List the CPU and the GPUs, here or of a daemon");
  declare_devices(devices_options, devices.devices, devices.key_file);
  ServeArguments serve;
  Options serve_options(app, "serve", "Be the daemon on a device");
  declare_serve(serve_options, serve);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    complain(fmt::format("{} (see --help)", error.what()));
    return kExitRunFailed;
  }
  if (run_options.command().parsed()) return run_command(run);
  if (profile_options.command().parsed()) return profile_command(profile);
  if (devices_options.command().parsed()) return devices_command(devices);
  if (serve_options.command().parsed()) return serve_command(serve);
  std::cerr << app.help();
  return kExitRunFailed;
}

}  // namespace bpte
