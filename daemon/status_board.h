#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

#include "bundled/runner.h"
#include "daemon/trace_ring.h"
#include "transport/descriptor.h"

namespace bpte {

// Memory that a worker shares with the daemon. It tells what a dead worker was doing, and lets the daemon take back
// jobs that the worker has not begun, both without a system call. A worker may scribble on it.
struct StatusBoard {
  static constexpr size_t kTickets = 64;

  // Holds a job's sequence number until one side clears it: the worker to run the job, the daemon to take it back.
  std::atomic<uint64_t>& ticket(uint64_t sequence) { return tickets[sequence % kTickets]; }
  bool take_ticket(uint64_t sequence) { return ticket(sequence).compare_exchange_strong(sequence, 0); }

  // The clock of `deadline`, which is the same in every process.
  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  std::array<std::atomic<uint64_t>, kTickets> tickets;
  alignas(64) std::atomic<double> deadline;  // 0 while the worker waits for the daemon.

  // The daemon reads the rest only once the worker is dead.
  uint64_t sequence;
  bool in_step;  // False while the bundle is being read.
  Step step;
  double seconds;
  int32_t instruction;  // -1 outside any.
  uint32_t name_size;
  std::array<char, 96> name;
  bool gave_up;  // The worker ended itself, and its last words are the step's error.
  uint32_t last_words_size;
  std::array<char, 600> last_words;  // Otherwise the engine's latest log lines.
  TraceRing trace;
};

static_assert(std::atomic<double>::is_always_lock_free && std::atomic<uint64_t>::is_always_lock_free);

// Both throw Error. A new board is all zeros.
Descriptor create_board_file();
std::shared_ptr<StatusBoard> map_board(const Descriptor& file);

}  // namespace bpte
