#include "bundled/engine.h"

namespace bpte {
namespace {

class NativeProgram final : public LoadedProgram {
 public:
  NativeProgram(Bytes pte, std::span<const DataFile> data_files, const LoadOptions& options)
      : program_(pte, data_files, options) {}

  std::unique_ptr<Method> load_method(std::string_view name) override { return program_.load_method(name); }

 private:
  Program program_;
};

class NativeEngine final : public Engine {
 public:
  std::unique_ptr<LoadedProgram> open(const Bundle& bundle, std::span<const DataFile> data_files,
                                      const LoadOptions& options) override {
    return std::make_unique<NativeProgram>(bundle.program(), data_files, options);
  }
};

}  // namespace

std::unique_ptr<Engine> make_native_engine() { return std::make_unique<NativeEngine>(); }

}  // namespace bpte
