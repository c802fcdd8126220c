#pragma once

#include <string_view>

#include "bundled/engine.h"
#include "daemon/worker_main.h"

namespace bpte {

// The stock ExecuTorch runtime. One for each process, as it takes over that runtime's log.
std::unique_ptr<Engine> make_stock_engine(const LastWords& last_words);

// Forgets the lines that the runtime has logged.
void clear_stock_log();

// Throws Error with the runtime's code and its last log lines. `action` completes "the stock runtime cannot ...".
[[noreturn]] void fail_in_stock_runtime(uint32_t code, std::string_view action);

}  // namespace bpte
