#pragma once

#include <map>
#include <string>

#include "transport/descriptor.h"
#include "transport/messages.h"

namespace bpte {

// The files that one connection has sent. They have no names on disk, so they vanish with their last user.
// A message that breaks the protocol throws Error.
class Uploads {
 public:
  struct File {
    SharedDescriptor descriptor;
    uint64_t size = 0;
    uint64_t received = 0;
    std::string failure;  // Why it could not be stored. That fails the jobs that need it, not the connection.
  };

  // Large files go into `folder`, small ones into memory.
  explicit Uploads(std::string folder) : folder_(std::move(folder)) {}

  // `attached` is the file itself when the message says so.
  void open(const FileOpen& message, Descriptor attached);
  void append(const FileChunk& message);
  void close(uint32_t id) { files_.erase(id); }
  // A file that has all arrived.
  const File& get(uint32_t id) const;

 private:
  Descriptor create(uint64_t size) const;

  std::string folder_;
  std::map<uint32_t, File> files_;
};

}  // namespace bpte
