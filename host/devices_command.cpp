#include <fmt/core.h>

#include "daemon/server.h"
#include "host/commands.h"
#include "host/device_link.h"
#include "host/printable.h"
#include "runtime/core/error.h"

namespace bpte {
namespace {

constexpr Seconds kPatience{60};

struct Survey {
  std::string device;
  std::optional<Hardware> hardware;
};

Survey survey(EventLoop& loop, const std::shared_ptr<Channel>& channel) {
  Survey result;
  std::string problem;
  const auto finish = [&](const std::string& reason) {
    problem = reason;
    channel->close();
    loop.stop();
  };
  const auto handle = [&](Message&& message) {
    if (const auto* welcome = std::get_if<Welcome>(&message)) {
      if (welcome->protocol != kProtocolVersion) return finish(describe_version_conflict(Hello{}, *welcome));
      result.device = welcome->device;
      return channel->send(Submit{.name = "a survey of the hardware", .survey = true});
    }
    if (const auto* refusal = std::get_if<Refusal>(&message)) return finish("the daemon refused: " + refusal->reason);
    const auto* end = std::get_if<JobEnd>(&message);
    if (end != nullptr) result.hardware = end->hardware;
    finish(end != nullptr ? end->verdict.message : "the daemon sent a message out of turn");
  };
  Timer patience(loop);
  patience.set(kPatience, [&] { finish(fmt::format("no answer came within {} s", kPatience.count())); });
  channel->start({.on_message = handle, .on_lost = finish});
  channel->send(Hello{});
  loop.run();
  require(result.hardware.has_value(), "{}", problem);
  return result;
}

void print(const Survey& found, const std::string& address) {
  const auto line = [](const std::string& text) { fmt::print("{}\n", printable(text)); };
  const Hardware& hardware = *found.hardware;
  line(address.empty() ? found.device : found.device + " at " + address);
  line("  CPU    " + (hardware.cpu.empty() ? "of unknown model" : hardware.cpu));
  if (hardware.gpus.empty()) line("  no GPU: " + hardware.why_no_gpu);
  for (size_t i = 0; i < hardware.gpus.size(); ++i) {
    line(fmt::format("  GPU {}  {}, Vulkan {}", i, hardware.gpus[i].describe(), hardware.gpus[i].vulkan_version));
  }
}

}  // namespace

int devices_command(const DevicesArguments& arguments) {
  EventLoop loop;
  if (arguments.devices.empty()) {
    Server private_daemon(loop, DaemonSettings{});
    print(survey(loop, private_daemon.connect()), "");
  }
  int status = 0;
  for (const std::string& address : arguments.devices) {
    try {
      print(survey(loop, connect_to(loop, address, arguments.key_file)), address);
    } catch (const Error& error) {
      complain(fmt::format("cannot use {}: {}", address, error.what()));
      status = kExitRunFailed;
    }
  }
  return status;
}

}  // namespace bpte
