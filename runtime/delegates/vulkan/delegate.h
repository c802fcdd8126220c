#pragma once

#include <memory>

#include "runtime/delegates/vulkan/device/workspace.h"
#include "runtime/graph/backend.h"
#include "runtime/program.h"

namespace bpte::vulkan {

// The call and the workspace outlive the delegate. A blob with static shapes is checked and recorded here; any other
// on its first run.
std::unique_ptr<Delegate> make_delegate(const Call& call, Workspace& workspace, const LoadOptions& options);

}  // namespace bpte::vulkan
