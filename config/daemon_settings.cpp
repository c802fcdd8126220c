#include "config/daemon_settings.h"

#include "config/table_reader.h"

namespace bpte {

DaemonSettings read_daemon_settings(const std::string& path) {
  constexpr std::string_view kLocalPrefix = "unix:";
  TableReader table = TableReader::open(path);
  DaemonSettings result;
  result.listen = table.text("listen").value_or("");
  if (result.listen.starts_with(kLocalPrefix) && result.listen != kLocalPrefix) {
    result.listen = std::string(kLocalPrefix) + table.resolve(result.listen.substr(kLocalPrefix.size()));
  }
  if (const auto file = table.text("key_file")) result.key_file = table.resolve(*file);
  result.label = table.text("label").value_or("");
  if (const auto folder = table.text("upload_dir")) result.upload_dir = table.resolve(*folder);
  result.workers = table.integer("workers", 1, kMostWorkers).value_or(result.workers);
  result.max_connections = table.integer("max_connections", 1, 1 << 16).value_or(result.max_connections);
  result.memory_limit_mb = table.integer("memory_limit_mb", 1, 1 << 30).value_or(result.memory_limit_mb);
  table.finish();
  return result;
}

}  // namespace bpte
