#include "runtime/program.h"

#include <utility>

#include "runtime/core/error.h"
#include "runtime/executor/interpreter.h"
#include "runtime/loader/decode.h"

namespace bpte {

struct Program::Parts {
  ProgramFile file;
  LoadOptions options;
  SharedState shared;
};

Program::Program(Bytes pte, std::span<const DataFile> data_files, const LoadOptions& options)
    : parts_(new Parts{ProgramFile(pte, data_files), options, {}}) {}

Program::~Program() = default;

std::vector<std::string> Program::method_names() const { return parts_->file.method_names(); }

std::unique_ptr<Method> Program::load_method(std::string_view name) {
  DecodedMethod decoded = decode_method(parts_->file, name);
  if (!decoded.missing.empty()) fail(Fault::kUnsupported, "the native engine lacks {}", decoded.missing);
  return make_method(std::move(decoded.graph), decoded.mutated_inputs, parts_->options,
                     parts_->options.share_state ? &parts_->shared : nullptr);
}

}  // namespace bpte
