#include "host/report_files.h"

#include <fcntl.h>

#include <filesystem>

#include "host/printable.h"
#include "runtime/core/error.h"

namespace bpte {
namespace {

std::string failure_to_write(const std::string& path) { return "cannot write the report " + path; }

}  // namespace

void ReportFiles::add(const std::string& option, const std::string& path, std::function<std::string()> render) {
  if (path.empty()) return;
  for (const char* suffix : {".bpte", ".pte", ".ptd", ".etrecord", ".etdp"}) {
    require(!path.ends_with(suffix), "{}: that would overwrite a model's file", failure_to_write(path));
  }
  Descriptor descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  require_system(static_cast<bool>(descriptor), failure_to_write(path));
  for (const File& earlier : files_) {
    std::error_code error;
    require(!std::filesystem::equivalent(earlier.path, path, error), "{} and {} name the same file", earlier.option,
            option);
  }
  files_.push_back({option, path, std::move(render), std::move(descriptor)});
}

bool ReportFiles::write() {
  bool written = true;
  for (File& file : files_) {
    try {
      const std::string text = file.render();
      write_all(file.descriptor, std::as_bytes(std::span(text)), failure_to_write(file.path));
      require_system(close(file.descriptor.release()) == 0, failure_to_write(file.path));
    } catch (const Error& error) {
      complain(error.what());
      written = false;
    }
  }
  return written;
}

}  // namespace bpte
