#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bpte {

// Takes checked values out of one TOML table. Every fault is a std::runtime_error that starts with FILE:LINE.
class TableReader {
 public:
  static TableReader open(const std::string& path);

  std::optional<bool> flag(std::string_view key);
  // Finite, and at least 0, or above it.
  std::optional<double> number(std::string_view key, bool may_be_zero = true);
  std::optional<uint64_t> integer(std::string_view key, uint64_t least, uint64_t most);
  std::optional<std::string> text(std::string_view key);
  std::optional<std::string> choice(std::string_view key, std::initializer_list<std::string_view> choices);
  // These take a list or a single item.
  std::optional<std::vector<std::string>> texts(std::string_view key);
  std::optional<std::vector<uint32_t>> indices(std::string_view key);
  std::vector<TableReader> tables(std::string_view key);

  // A path from the file, which counts from the file's folder.
  std::string resolve(const std::string& path) const;

  bool has(std::string_view key) const;
  [[noreturn]] void reject(std::string_view key, std::string_view complaint) const;
  // Rejects a key that nothing has asked for.
  void finish() const;

 private:
  struct Parts;
  explicit TableReader(std::shared_ptr<Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<Parts> parts_;
};

}  // namespace bpte
