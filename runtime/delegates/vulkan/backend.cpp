#include "runtime/delegates/vulkan/backend.h"

#include <limits>

#include "runtime/delegates/vulkan/delegate.h"
#include "runtime/program.h"

namespace bpte {
namespace vulkan {
namespace {

class Compiler final : public DelegateCompiler {
 public:
  explicit Compiler(LoadOptions options) : options_(std::move(options)) {}

  std::unique_ptr<Delegate> compile(const Call& call) override {
    if (!workspace_) {
      workspace_.emplace(Gpu::open(options_.gpu.choice),
                         options_.memory_limit != 0 ? options_.memory_limit : std::numeric_limits<uint64_t>::max());
    }
    return make_delegate(call, *workspace_, options_);
  }

  ~Compiler() override {
    if (workspace_) workspace_->gpu().pipelines().save();
  }

 private:
  LoadOptions options_;
  std::optional<Workspace> workspace_;
};

std::unique_ptr<DelegateCompiler> make_compiler(const LoadOptions& options) {
  return std::make_unique<Compiler>(options);
}

}  // namespace

const Backend kBackend{"VulkanBackend", decode, make_compiler};

std::string describe_blob_node(const Node& node) { return fmt::format("node {} ({})", node.origin, node.name); }

}  // namespace vulkan

std::string GpuInfo::describe() const {
  return fmt::format("{}, {}, driver {}", name, kind == "software" ? "a software renderer" : kind + " GPU", driver);
}

std::vector<GpuInfo> list_gpus() {
  std::vector<GpuInfo> gpus;
  for (const vulkan::PhysicalGpu& gpu : vulkan::physical_gpus()) gpus.push_back(gpu.info);
  return gpus;
}

bool gpu_has_failed() { return vulkan::has_failed(); }

}  // namespace bpte
