#include "config/table_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <stdexcept>
#include <utility>

namespace bpte {
namespace {

std::optional<uint64_t> as_integer(const toml::node& node, uint64_t least, uint64_t most) {
  const std::optional<int64_t> value = node.value_exact<int64_t>();
  if (!value || std::cmp_less(*value, least) || std::cmp_greater(*value, most)) return std::nullopt;
  return *value;
}

// A NUL would silently cut a path or a glob short.
std::optional<std::string> as_text(const toml::node& node) {
  std::optional<std::string> value = node.value_exact<std::string>();
  return value && !value->empty() && value->find('\0') == std::string::npos ? value : std::nullopt;
}

// Applies `convert` to each item of a list, or to a single item.
template <class T, class Convert>
std::optional<std::vector<T>> as_list(const toml::node& node, const Convert& convert) {
  std::vector<T> result;
  const toml::array* items = node.as_array();
  for (size_t i = 0; i < (items != nullptr ? items->size() : 1); ++i) {
    const auto item = convert(items != nullptr ? (*items)[i] : node);
    if (!item) return std::nullopt;
    result.push_back(*item);
  }
  return result;
}

}  // namespace

struct TableReader::Parts {
  std::string path;
  std::shared_ptr<const toml::table> table;
  std::vector<std::string> known_keys;

  [[noreturn]] void reject(std::string_view key, std::string_view complaint) const {
    const auto found = table->find(key);
    const toml::source_region& source = found != table->end() ? found->first.source() : table->source();
    throw std::runtime_error(fmt::format("{}:{}: '{}' {}", path, source.begin.line, key, complaint));
  }

  // `convert` returns an empty optional for a value that is not what `wanted` describes.
  template <class Convert>
  auto get(std::string_view key, std::string_view wanted, const Convert& convert) {
    known_keys.emplace_back(key);
    const toml::node* node = table->get(key);
    auto value = node != nullptr ? convert(*node) : std::nullopt;
    if (node != nullptr && !value) reject(key, fmt::format("must be {}", wanted));
    return value;
  }
};

TableReader TableReader::open(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    throw std::runtime_error(fmt::format("{}: {}", path, error ? error.message() : "this is not a regular file"));
  }
  try {
    return TableReader(std::make_shared<Parts>(Parts{path, std::make_shared<toml::table>(toml::parse_file(path))}));
  } catch (const toml::parse_error& fault) {
    throw std::runtime_error(fmt::format("{}:{}: {}", path, fault.source().begin.line, fault.description()));
  }
}

std::optional<bool> TableReader::flag(std::string_view key) {
  return parts_->get(key, "true or false", [](const toml::node& node) { return node.value_exact<bool>(); });
}

std::optional<double> TableReader::number(std::string_view key, bool may_be_zero) {
  return parts_->get(key, may_be_zero ? "a number, 0 or more" : "a number above 0", [&](const toml::node& node) {
    const std::optional<double> value = node.is_number() ? node.value<double>() : std::nullopt;
    return value && std::isfinite(*value) && (may_be_zero ? *value >= 0 : *value > 0) ? value : std::nullopt;
  });
}

std::optional<uint64_t> TableReader::integer(std::string_view key, uint64_t least, uint64_t most) {
  return parts_->get(key, fmt::format("a whole number from {} to {}", least, most),
                     [&](const toml::node& node) { return as_integer(node, least, most); });
}

std::optional<std::string> TableReader::text(std::string_view key) {
  return parts_->get(key, "a string that is not empty", as_text);
}

std::optional<std::string> TableReader::choice(std::string_view key, std::initializer_list<std::string_view> choices) {
  return parts_->get(key, fmt::format("one of \"{}\"", fmt::join(choices, "\", \"")), [&](const toml::node& node) {
    std::optional<std::string> value = as_text(node);
    return value && std::ranges::find(choices, *value) != choices.end() ? value : std::nullopt;
  });
}

std::optional<std::vector<std::string>> TableReader::texts(std::string_view key) {
  return parts_->get(key, "a string that is not empty, or a list of them",
                     [](const toml::node& node) { return as_list<std::string>(node, as_text); });
}

std::optional<std::vector<uint32_t>> TableReader::indices(std::string_view key) {
  const auto as_index = [](const toml::node& node) { return as_integer(node, 0, std::numeric_limits<int32_t>::max()); };
  return parts_->get(key, "an index counted from 0, or a list of them",
                     [&](const toml::node& node) { return as_list<uint32_t>(node, as_index); });
}

std::vector<TableReader> TableReader::tables(std::string_view key) {
  const auto as_reader = [&](const toml::node& node) -> std::optional<TableReader> {
    if (!node.is_table()) return std::nullopt;
    return TableReader(std::make_shared<Parts>(Parts{parts_->path, {parts_->table, node.as_table()}}));
  };
  return parts_
      ->get(key, fmt::format("written as [[{}]]", key),
            [&](const toml::node& node) { return as_list<TableReader>(node, as_reader); })
      .value_or(std::vector<TableReader>{});
}

std::string TableReader::resolve(const std::string& path) const {
  return std::filesystem::path(parts_->path).parent_path() / path;
}

bool TableReader::has(std::string_view key) const { return parts_->table->contains(key); }

void TableReader::reject(std::string_view key, std::string_view complaint) const { parts_->reject(key, complaint); }

void TableReader::finish() const {
  const std::vector<std::string>& known = parts_->known_keys;
  for (const auto& entry : *parts_->table) {
    if (std::ranges::find(known, entry.first.str()) != known.end()) continue;
    reject(entry.first.str(), fmt::format("is an unknown key; here the keys are {}", fmt::join(known, ", ")));
  }
}

}  // namespace bpte
