#include "host/profile/etrecord.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "host/profile/stack_trace.h"
#include "host/profile/zip_archive.h"
#include "runtime/core/error.h"

namespace bpte {
namespace {

using Json = nlohmann::json;

template <class Number>
Number number_in(const std::string& text) {
  Number number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  verify(parsed.ec == std::errc{}, "it has '{:.20}' where a number belongs", text);
  return number;
}

// Python writes Infinity, -Infinity and NaN, which JSON lacks. They become zeros, as no such argument is read here.
Json parse_python_json(std::string text) {
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (in_string && text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      in_string = !in_string;
    } else if (!in_string && (text[at] == 'I' || text[at] == 'N')) {
      const std::string_view word = text[at] == 'I' ? "Infinity" : "NaN";
      if (text.compare(at, word.size(), word) == 0)
        text.replace(at, word.size(), fmt::format("{:<{}}", 0, word.size()));
    }
  }
  return Json::parse(text);
}

const Json& member(const Json& object, const std::string& key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found != object.end() ? *found : kAbsent;
}

std::string text_at(const Json& object, const std::string& key) {
  const Json& text = member(object, key);
  return text.is_string() ? text.get<std::string>() : std::string();
}

// One handle or a list of them. Iterating over a number visits it once.
std::vector<int64_t> handles_in(const Json& json) {
  std::vector<int64_t> handles;
  for (const Json& handle : json) {
    if (handle.is_number_integer()) handles.push_back(handle);
  }
  return handles;
}

// The stack is "KEY,PATH,CLASS" for each module from the root down, with semicolons between.
std::string innermost_module(std::string_view stack) {
  const size_t second = stack.rfind(',');
  const size_t first = second == 0 || second == std::string_view::npos ? second : stack.rfind(',', second - 1);
  if (first >= second) return {};
  const std::string_view path = stack.substr(first + 1, second - first - 1);
  const std::string_view type = stack.substr(stack.find_last_of(".,") + 1);
  return path.empty() ? std::string(type) : fmt::format("{} ({})", path, type);
}

std::vector<std::string> tensor_names(const Json& argument) {
  std::vector<std::string> names;
  if (argument.contains("as_tensor")) names.push_back(text_at(argument["as_tensor"], "name"));
  for (const Json& tensor : member(argument, "as_tensors")) names.push_back(text_at(tensor, "name"));
  return names;
}

std::optional<int64_t> element_count(const Json& tensor) {
  if (!tensor.contains("sizes")) return std::nullopt;
  uint64_t count = 1;
  for (const Json& size : tensor["sizes"]) {
    if (!member(size, "as_int").is_number_integer()) return std::nullopt;
    count *= size["as_int"].get<uint64_t>();
  }
  return static_cast<int64_t>(count);
}

std::vector<RecordedNode> read_nodes(const Json& graph) {
  constexpr std::string_view kOperators = ".ops.";
  std::vector<RecordedNode> nodes;
  std::map<std::string, size_t> producers;
  for (const Json& json : graph.at("nodes")) {
    const Json& metadata = member(json, "metadata");
    RecordedNode node{.name = text_at(json, "target"),
                      .origin = users_frame(parse_stack_trace(text_at(metadata, "stack_trace")))};
    if (const size_t at = node.name.find(kOperators); at != std::string::npos)
      node.name.erase(0, at + kOperators.size());
    if (const std::string handle = text_at(metadata, "debug_handle"); !handle.empty()) {
      node.handle = number_in<int64_t>(handle);
    }
    node.origin.module = innermost_module(text_at(metadata, "nn_module_stack"));
    for (const Json& input : member(json, "inputs")) {
      for (const std::string& name : tensor_names(member(input, "arg"))) {
        if (const auto producer = producers.find(name); producer != producers.end())
          node.producers.push_back(producer->second);
      }
    }
    bool is_first = true;
    for (const Json& output : member(json, "outputs")) {
      for (const std::string& name : tensor_names(output)) {
        if (std::exchange(is_first, false))
          node.output_elements = element_count(member(member(graph, "tensor_values"), name));
        producers[name] = nodes.size();
      }
    }
    nodes.push_back(std::move(node));
  }
  return nodes;
}

MethodRecord read_method(const ZipArchive& archive, const std::string& method) {
  const std::optional<std::string> handle_map = archive.read("debug_handle_map");
  verify(handle_map.has_value(), "it is not an ETRecord of a finished program: it has no debug_handle_map");
  const Json all_handles = Json::parse(*handle_map);
  std::optional<std::string> program = archive.read("edge_dialect_exported_program/" + method);
  if (!program && method == "forward") program = archive.read("edge_dialect_exported_program");
  verify(program && all_handles.contains(method), "it has no graph of the method '{}'", method);

  MethodRecord record{read_nodes(parse_python_json(std::move(*program)).at("graph_module").at("graph"))};
  for (const auto& entry : all_handles[method].items()) {
    record.handles[number_in<int32_t>(entry.key())] = handles_in(entry.value());
  }
  const Json all_delegates = Json::parse(archive.read("delegate_map").value_or("{}"));
  for (const auto& entry : member(all_delegates, method).items()) {
    RecordedDelegate& delegate = record.delegates[number_in<int32_t>(entry.key())];
    delegate.backend = text_at(entry.value(), "name");
    for (const auto& node : member(entry.value(), "delegate_map").items()) {
      delegate.handles[node.key()] = handles_in(node.value());
    }
  }
  return record;
}

}  // namespace

MethodRecord read_etrecord(const std::string& path, const std::string& method) {
  try {
    return read_method(ZipArchive(path), method);
  } catch (const Json::exception& error) {
    fail(Fault::kInvalid, "its JSON is not an ETRecord's: {:.200}", error.what());
  }
}

}  // namespace bpte
