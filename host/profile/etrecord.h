#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/profile/profile.h"

namespace bpte {

// A node of the edge graph, as it was before any delegate took it.
struct RecordedNode {
  std::string name;  // "aten.convolution.default".
  int64_t handle = -1;
  SourceOrigin origin;
  std::optional<int64_t> output_elements;  // Of its first result, if that has a fixed shape.
  std::vector<size_t> producers;           // The nodes that it reads.
};

struct RecordedDelegate {
  std::string backend;
  std::map<std::string, std::vector<int64_t>> handles;  // By the delegate's own ids. Often empty.
};

// What an ETRecord says about one method.
struct MethodRecord {
  std::vector<RecordedNode> nodes;
  std::map<int32_t, std::vector<int64_t>> handles;  // By instruction.
  std::map<int32_t, RecordedDelegate> delegates;
};

// Throws Error, whose message gives the cause but not the path.
MethodRecord read_etrecord(const std::string& path, const std::string& method);

}  // namespace bpte
