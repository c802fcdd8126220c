#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bundled/engine.h"

namespace bpte {

// The daemon starts a worker as `bpte worker MEMORY_LIMIT [FOLDER TICKS_PER_SECOND COMMAND...]`, the longer form for an
// external engine, or as `bpte-executorch MEMORY_LIMIT [LIBRARY...]`. Its standard input is a socket.
inline constexpr const char* kWorkerCommand = "worker";

// Leaves a text for the daemon to quote if the worker dies.
using LastWords = std::function<void(std::string_view)>;

// Is given the arguments after the memory limit. If it throws, each job ends with that error.
using EngineMaker = std::unique_ptr<Engine> (*)(std::span<const std::string> arguments, const LastWords& last_words);

// The native engine, or an external one.
std::unique_ptr<Engine> make_own_engine(std::span<const std::string> arguments, const LastWords& last_words);

// Runs jobs until the daemon closes the socket, and returns the exit status. `arguments` start at the memory limit.
int serve_as_worker(const std::vector<std::string>& arguments, EngineMaker make_engine);

}  // namespace bpte
