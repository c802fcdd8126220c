#include "daemon/executorch/stock_engine.h"

#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/extension/flat_tensor/flat_tensor_data_map.h>
#include <executorch/extension/named_data_map/merged_data_map.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "daemon/executorch/stock_method.h"

namespace bpte {
namespace {

namespace extension = executorch::extension;

LastWords report_last_words;
std::deque<std::string> log_lines;

std::string joined_log() {
  std::string text;
  for (const std::string& line : log_lines) text += (text.empty() ? "" : " | ") + line;
  return text;
}

void keep_log_line(et_timestamp_t /*time*/, et_pal_log_level_t level, const char* /*file*/, const char* /*function*/,
                   size_t /*line*/, const char* message, size_t length) {
  constexpr size_t kMostLines = 3;
  if (level == et_pal_log_level_t::kDebug || level == et_pal_log_level_t::kInfo) return;
  // A failed kernel's cause is followed by a line for each argument, which would push it out.
  if (std::string_view(message, length).starts_with("arg ")) return;
  if (log_lines.size() == kMostLines) log_lines.pop_front();
  log_lines.emplace_back(message, strnlen(message, length));
  report_last_words(joined_log());
}

// The runtime itself stops at the first.
void require_kernels_and_backends(const MethodOutline& outline) {
  std::string missing;
  const auto note = [&](std::string_view kind, std::string_view name) {
    missing += fmt::format("{}{} {}", missing.empty() ? "" : ", ", kind, name);
  };
  for (const std::string& name : outline.backends) {
    const stock::BackendInterface* backend = stock::get_backend_class(name.c_str());
    if (backend == nullptr || !backend->is_available()) note("backend", name);
  }
  for (const std::string& name : outline.operators) {
    if (std::ranges::none_of(stock::get_registered_kernels(),
                             [&](const stock::Kernel& kernel) { return name == kernel.name_; }))
      note("operator", name);
  }
  if (!missing.empty()) fail(Fault::kUnsupported, "the stock runtime lacks {}", missing);
}

class StockProgram final : public LoadedProgram {
 public:
  StockProgram(Bytes pte, std::span<const DataFile> data_files, const LoadOptions& options)
      : pte_(pte), data_files_(data_files), options_(options) {}

  std::unique_ptr<Method> load_method(std::string_view name) override {
    // Our own checks come first, since the runtime trusts the file.
    MethodOutline outline = outline_method(pte_, data_files_, name);
    require_kernels_and_backends(outline);
    clear_stock_log();
    if (!program_) open();
    return make_stock_method({*program_, weights_ ? &*weights_ : nullptr, options_, shared_arena_}, std::string(name),
                             std::move(outline));
  }

 private:
  void open() {
    for (const DataFile& file : data_files_.subspan(maps_.size())) {
      extension::BufferDataLoader& loader = loaders_.emplace_back(file.bytes.data(), file.bytes.size());
      map_pointers_.push_back(
          &maps_.emplace_back(checked(extension::FlatTensorDataMap::load(&loader), "read a weights file")));
    }
    if (!maps_.empty())
      weights_.emplace(
          checked(extension::merged_data_map::MergedDataMap::load({map_pointers_.data(), map_pointers_.size()}),
                  "merge the weights files"));
    program_.emplace(
        checked(stock::Program::load(&loaders_.emplace_back(pte_.data(), pte_.size())), "open the program"));
  }

  const Bytes pte_;
  const std::span<const DataFile> data_files_;
  const LoadOptions options_;
  std::deque<extension::BufferDataLoader> loaders_;
  std::deque<extension::FlatTensorDataMap> maps_;
  std::vector<const stock::NamedDataMap*> map_pointers_;
  std::optional<extension::merged_data_map::MergedDataMap> weights_;
  std::optional<stock::Program> program_;
  std::shared_ptr<Buffer> shared_arena_;
};

class StockEngine final : public Engine {
 public:
  std::unique_ptr<LoadedProgram> open(const Bundle& bundle, std::span<const DataFile> data_files,
                                      const LoadOptions& options) override {
    return std::make_unique<StockProgram>(bundle.program(), data_files, options);
  }
};

}  // namespace

std::unique_ptr<Engine> make_stock_engine(const LastWords& last_words) {
  report_last_words = last_words;
  stock::register_pal(stock::PalImpl::create(keep_log_line, __FILE__));
  stock::runtime_init();
  return std::make_unique<StockEngine>();
}

void clear_stock_log() {
  if (log_lines.empty()) return;
  log_lines.clear();
  report_last_words({});
}

void fail_in_stock_runtime(uint32_t code, std::string_view action) {
  const auto error = static_cast<stock::Error>(code);
  const bool lacks = error == stock::Error::OperatorMissing || error == stock::Error::NotImplemented ||
                     error == stock::Error::NotSupported;
  const std::string log = joined_log();
  clear_stock_log();
  fail(lacks ? Fault::kUnsupported : Fault::kRefused, "the stock runtime cannot {} (error {:#x}){}{}", action, code,
       log.empty() ? "" : ": ", log);
}

}  // namespace bpte
