#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdio>

#include "daemon/server.h"
#include "host/commands.h"
#include "host/printable.h"
#include "runtime/core/error.h"

namespace bpte {
namespace {

DaemonSettings settings_from(const ServeArguments& arguments) {
  DaemonSettings settings = arguments.config.empty() ? DaemonSettings{} : read_daemon_settings(arguments.config);
  settings.listen = arguments.listen.value_or(settings.listen);
  settings.key_file = arguments.key_file.value_or(settings.key_file);
  settings.label = arguments.label.value_or(settings.label);
  settings.workers = arguments.workers.value_or(settings.workers);
  require(!settings.listen.empty(), "serve needs an address: give --listen, or `listen` in the --config file");
  return settings;
}

}  // namespace

int serve_command(const ServeArguments& arguments) {
  const DaemonSettings settings = settings_from(arguments);
  const Address address = Address::parse(settings.listen);
  const std::shared_ptr<spdlog::logger> logger = spdlog::stderr_logger_st("bpte");
  logger->set_pattern("%Y-%m-%d %T.%e %v");
  const Log log = [&](const std::string& line) { logger->info(printable(line)); };

  std::optional<Key> key;
  if (!settings.key_file.empty()) {
    if (create_key_file(settings.key_file)) log("created the key file " + settings.key_file + "; clients need a copy");
    key = read_key_file(settings.key_file);
  }

  EventLoop loop;
  Server server(loop, settings, log);
  loop.on_interrupt([&] { loop.stop(); });
  std::puts(("listening on " + printable(server.listen(address, key).text())).c_str());
  std::fflush(stdout);
  loop.run();
  return 0;
}

}  // namespace bpte
