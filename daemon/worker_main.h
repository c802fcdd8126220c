#pragma once

#include <cstddef>

namespace bpte {

// The daemon starts a worker as `bpte worker MEMORY_LIMIT`, with a socket for its standard input.
inline constexpr const char* kWorkerCommand = "worker";

// Runs jobs until the daemon closes the socket. `memory_limit` is as in LoadOptions. Throws Error.
void serve_as_worker(size_t memory_limit);

}  // namespace bpte
