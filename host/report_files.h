#pragma once

#include <functional>
#include <string>
#include <vector>

#include "transport/descriptor.h"

namespace bpte {

// A command's reports. Each file is emptied when it is added, before the run, so that a bad path shows at once and an
// earlier run's report is never taken for this one's.
class ReportFiles {
 public:
  // An empty path adds nothing. Throws Error.
  void add(const std::string& option, const std::string& path, std::function<std::string()> render);
  // Returns false after saying why.
  bool write();

 private:
  struct File {
    std::string option;
    std::string path;
    std::function<std::string()> render;
    Descriptor descriptor;
  };

  std::vector<File> files_;
};

}  // namespace bpte
