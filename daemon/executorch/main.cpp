#include <dlfcn.h>

#include <span>

#include "daemon/executorch/stock_engine.h"
#include "daemon/worker_main.h"
#include "runtime/core/error.h"

// The worker for `--engine executorch`. Its own arguments are shared libraries that register backends or operators.
int main(int argc, char** argv) {
  return bpte::serve_as_worker({argv + 1, argv + argc},
                               [](std::span<const std::string> libraries, const bpte::LastWords& last_words) {
                                 auto engine = bpte::make_stock_engine(last_words);
                                 for (const std::string& library : libraries) {
                                   if (dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
                                     bpte::fail(bpte::Fault::kRefused, "cannot load a library: {}", dlerror());
                                 }
                                 return engine;
                               });
}
