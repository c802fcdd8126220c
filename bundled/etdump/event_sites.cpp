#include "bundled/etdump/event_sites.h"

#include <algorithm>

#include "bundled/etdump/event_names.h"
#include "runtime/trace/records.h"

namespace bpte::etdp {
namespace {

using Kind = TraceSite::Kind;

// The string after `"key": ` in the JSON that the stock Vulkan backend labels a dispatch with.
std::string_view json_member(std::string_view json, std::string_view key) {
  const size_t at = json.find(fmt::format("\"{}\"", key));
  const size_t open = at == std::string_view::npos ? at : json.find('"', at + key.size() + 2);
  if (open == std::string_view::npos) return {};
  return json.substr(open + 1, json.find('"', open + 1) - open - 1);
}

}  // namespace

std::optional<Kind> kind_of_event(std::string_view name) {
  const auto* known = std::ranges::find(kEventNames, name);
  return known != kEventNames.end() ? std::optional(static_cast<Kind>(known - kEventNames.begin())) : std::nullopt;
}

std::optional<TraceSite> site_of_delegate_event(int32_t instruction, int32_t node, std::string_view label,
                                                std::string_view note) {
  TraceSite site{.kind = Kind::kDelegateOperator, .instruction = instruction, .node = node};
  if (label.starts_with("ETVK_")) return std::nullopt;
  site.implementation = label;
  site.name = label.empty() ? fmt::format("node {}", site.node) : label.substr(0, label.rfind(" #"));
  if (note.starts_with(kGpuNotePrefix)) {
    site.kind = Kind::kGpuDispatch;
    site.name = note.substr(kGpuNotePrefix.size(), records::kLongestText);
  } else if (const std::string_view shader = json_member(label, "kernel_name"); !shader.empty()) {
    site.kind = Kind::kGpuDispatch;
    site.name = json_member(label, "name").empty() ? shader : json_member(label, "name");
  }
  return site;
}

}  // namespace bpte::etdp
