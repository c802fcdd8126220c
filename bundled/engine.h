#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "bundled/bundle.h"
#include "runtime/program.h"

namespace bpte {

// A bundle's program, opened by an engine. It must outlive its methods.
class LoadedProgram {
 public:
  virtual ~LoadedProgram() = default;
  virtual std::unique_ptr<Method> load_method(std::string_view name) = 0;

  // These two are for an engine that hands the whole bundle to another program: which case the next executions are
  // of, and how long that program says the last one took.
  virtual void select_case(uint32_t /*index*/) {}
  virtual std::optional<uint64_t> reported_nanoseconds() const { return std::nullopt; }
};

// Something that can run programs. It reports faults by throwing Error, and never judges outputs.
class Engine {
 public:
  virtual ~Engine() = default;
  // The bundle and the data files outlive the result.
  virtual std::unique_ptr<LoadedProgram> open(const Bundle& bundle, std::span<const DataFile> data_files,
                                              const LoadOptions& options) = 0;
};

// This project's own runtime.
std::unique_ptr<Engine> make_native_engine();

}  // namespace bpte
