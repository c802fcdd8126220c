#include "transport/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"

namespace bpte {

void require_system(bool succeeded, std::string_view what) {
  if (!succeeded) fail(Fault::kRefused, "{}: {}", what, std::strerror(errno));
}

InputFile InputFile::open(const std::string& path) {
  // Without O_NONBLOCK a named pipe would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  require_system(file && fstat(file.get(), &status) == 0, "cannot open the file");
  require(S_ISREG(status.st_mode), "this is not a regular file");
  return {std::make_shared<Descriptor>(std::move(file)), static_cast<uint64_t>(status.st_size)};
}

void InputFile::read(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor->get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    require_system(count >= 0, "cannot read the file");
    require(count > 0, "the file shrank while it was being read");
    into = into.subspan(count);
    offset += count;
  }
}

void write_all(const Descriptor& file, Bytes bytes, std::string_view what) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    require_system(count > 0, what);
    bytes = bytes.subspan(count);
  }
}

}  // namespace bpte
