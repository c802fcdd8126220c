#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "transport/descriptor.h"

namespace bpte {

// A process that is killed and reaped when this goes. It has its own process group, so Ctrl-C does not reach it.
class ChildProcess {
 public:
  // It inherits standard error alone, for its standard output too, and reads `input`. Throws Error.
  ChildProcess(const std::string& executable, std::vector<std::string> arguments, const Descriptor& input);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  void kill() const;
  // Kills it if it still runs, and says how it ended: "died of SIGSEGV (Segmentation fault)".
  std::string reap();

 private:
  pid_t id_ = 0;
};

}  // namespace bpte
