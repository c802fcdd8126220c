#pragma once

#include <string>
#include <string_view>

namespace bpte::testing {

// A new folder, which is removed with all that is in it.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  // Creates the folders on the way, and returns the file's path.
  std::string write(const std::string& name, std::string_view contents) const;

 private:
  std::string path_;
};

std::string read_file(const std::string& path);

// The path of tests/bundles/NAME.bpte.
std::string bundle_path(const std::string& name);

}  // namespace bpte::testing
