#pragma once

#include <memory>
#include <optional>
#include <string>

struct zip;

namespace bpte {

// A zip file, open for reading. Everything throws Error.
class ZipArchive {
 public:
  explicit ZipArchive(const std::string& path);

  // Nothing if there is no such member.
  std::optional<std::string> read(const std::string& member) const;

 private:
  std::shared_ptr<zip> archive_;
};

}  // namespace bpte
