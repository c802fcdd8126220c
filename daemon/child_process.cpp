#include "daemon/child_process.h"

#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "runtime/core/error.h"

namespace bpte {

ChildProcess::ChildProcess(const std::string& executable, std::vector<std::string> arguments, const Descriptor& input) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&id_, executable.c_str(), &actions, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  require(error == 0, "cannot start {}: {}", executable, std::strerror(error));
}

ChildProcess::~ChildProcess() {
  if (id_ == 0) return;
  kill();
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

void ChildProcess::kill() const {
  if (id_ != 0) ::kill(id_, SIGKILL);
}

std::string ChildProcess::reap() {
  kill();
  int status = 0;
  const pid_t id = std::exchange(id_, 0);
  if (TEMP_FAILURE_RETRY(waitpid(id, &status, 0)) != id) return "died";
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  const char* abbreviation = sigabbrev_np(signal);
  return fmt::format("died of SIG{} ({})", abbreviation != nullptr ? abbreviation : "RT",
                     signal == SIGKILL ? "killed, perhaps for want of memory" : strsignal(signal));
}

}  // namespace bpte
