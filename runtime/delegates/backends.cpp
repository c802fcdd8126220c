#include "runtime/delegates/vulkan/backend.h"
#include "runtime/delegates/xnnpack/backend.h"
#include "runtime/graph/backend.h"

namespace bpte {

const Backend* find_backend(std::string_view id) {
  for (const Backend* backend : {&xnnpack::kBackend, &vulkan::kBackend}) {
    if (backend->id == id) return backend;
  }
  return nullptr;
}

}  // namespace bpte
