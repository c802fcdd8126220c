#pragma once

#include "runtime/graph/backend.h"

namespace bpte::vulkan {

extern const Backend kBackend;

// Value i of the graph is value i of the blob. A node has the blob's name and id for it; a quantised operator that
// takes several rows of the table gives several nodes with one origin. Mutable buffers are marked as state.
Graph decode(Bytes bytes, const WeightFinder& find_weights);

// "node 3 (aten.add.Tensor)".
std::string describe_blob_node(const Node& node);

// Calls body(), and names the node in any error.
template <class Body>
void as_part_of(const Node& node, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    throw error.within(describe_blob_node(node));
  }
}

}  // namespace bpte::vulkan
