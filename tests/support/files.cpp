#include "tests/support/files.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "transport/descriptor.h"

namespace bpte::testing {

namespace fs = std::filesystem;

TempFolder::TempFolder() : path_(fs::canonical(fs::temp_directory_path()) / "bpte-test-XXXXXX") {
  require_system(mkdtemp(path_.data()) != nullptr, "cannot make a temporary folder");
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempFolder::write(const std::string& name, std::string_view contents) const {
  const fs::path path = *this / name;
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string read_file(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::string bundle_path(const std::string& name) { return "tests/bundles/" + name + ".bpte"; }

}  // namespace bpte::testing
