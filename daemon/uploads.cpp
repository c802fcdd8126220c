#include "daemon/uploads.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include <cstdlib>

#include "runtime/core/error.h"

namespace bpte {
namespace {

constexpr uint64_t kLargestFileInMemory = uint64_t{1} << 20;
constexpr size_t kMostOpenFiles = 512;

template <class Work>
void store(Uploads::File& file, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    file.failure = error.what();
    file.descriptor.reset();
  }
}

}  // namespace

Descriptor Uploads::create(uint64_t size) const {
  if (size <= kLargestFileInMemory) {
    Descriptor file(memfd_create("bpte-upload", MFD_CLOEXEC));
    require_system(static_cast<bool>(file), "the daemon cannot store an upload in memory");
    return file;
  }
  std::string path = folder_ + "/bpte-upload-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  struct statvfs disk {};
  require_system(file && unlink(path.c_str()) == 0 && fstatvfs(file.get(), &disk) == 0,
                 "the daemon cannot store an upload in " + folder_);
  const uint64_t room = uint64_t{disk.f_bavail} * disk.f_frsize;
  require(size <= room, "the daemon cannot store {} bytes in {}, which has room for {}", size, folder_, room);
  return file;
}

void Uploads::open(const FileOpen& message, Descriptor attached) {
  verify(files_.size() < kMostOpenFiles, "more than {} uploads are open", kMostOpenFiles);
  verify(message.file != 0 && !files_.contains(message.file), "the file number {} is taken", message.file);
  File& file = files_[message.file] = {.size = message.size, .received = attached ? message.size : 0};
  store(file,
        [&] { file.descriptor = std::make_shared<Descriptor>(attached ? std::move(attached) : create(file.size)); });
}

void Uploads::append(const FileChunk& message) {
  const auto found = files_.find(message.file);
  verify(found != files_.end(), "a chunk belongs to no open file");
  File& file = found->second;
  verify(message.data.size() <= file.size - file.received, "a file is longer than announced");
  file.received += message.data.size();
  if (!file.descriptor) return;
  store(file, [&] { write_all(*file.descriptor, message.data, "the daemon cannot store an upload"); });
}

const Uploads::File& Uploads::get(uint32_t id) const {
  const auto found = files_.find(id);
  verify(found != files_.end() && found->second.received == found->second.size,
         "a job names file {}, which has not been uploaded", id);
  return found->second;
}

}  // namespace bpte
