#include "host/profile/stack_trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace bpte {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

bool is_framework(std::string_view file) {
  constexpr std::array kFolders{"-packages/torch/", "-packages/torchao/", "-packages/executorch/", "/torch/nn/",
                                "/torch/_"};
  return file.empty() || file.starts_with('<') ||
         std::ranges::any_of(kFolders, [&](const char* folder) { return file.find(folder) != std::string_view::npos; });
}

}  // namespace

std::vector<StackFrame> parse_stack_trace(std::string_view text) {
  constexpr std::string_view kOpening = "File \"", kMiddle = "\", line ";
  std::vector<StackFrame> frames;
  while (!text.empty()) {
    const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    const std::string_view line = trimmed(text.substr(0, length));
    text.remove_prefix(length);
    const size_t middle = line.starts_with(kOpening) ? line.find(kMiddle, kOpening.size()) : std::string_view::npos;
    if (middle != std::string_view::npos) {
      frames.push_back({std::string(line.substr(kOpening.size(), middle - kOpening.size()))});
      std::from_chars(line.data() + middle + kMiddle.size(), line.data() + line.size(), frames.back().line);
    } else if (!frames.empty() && frames.back().code.empty()) {
      frames.back().code = line;
    }
  }
  return frames;
}

SourceOrigin users_frame(std::span<const StackFrame> frames) {
  const auto frame =
      std::find_if(frames.rbegin(), frames.rend(), [](const auto& each) { return !is_framework(each.file); });
  if (frame == frames.rend()) return {};
  return {.source = fmt::format("{}:{}", frame->file, frame->line), .code = std::string(trimmed(frame->code))};
}

}  // namespace bpte
