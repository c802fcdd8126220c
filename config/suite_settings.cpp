#include "config/suite_settings.h"

#include <fmt/core.h>

#include <limits>

#include "config/table_reader.h"

namespace bpte {
namespace {

using Keys = std::initializer_list<std::string_view>;

// An empty list would select everything, which is the opposite of how it reads.
template <class T>
std::vector<T> selection(const TableReader& table, std::string_view key, std::optional<std::vector<T>> items) {
  if (items && items->empty()) table.reject(key, "must not be an empty list");
  return items.value_or(std::vector<T>{});
}

void read_selectors(TableReader& table, SuiteRule& rule) {
  rule.bundles = selection(table, "bundle", table.texts("bundle"));
  rule.methods = selection(table, "method", table.texts("method"));
  rule.cases = selection(table, "case", table.indices("case"));
  rule.outputs = selection(table, "output", table.indices("output"));
}

void read_values(TableReader& table, SuiteRule& rule) {
  rule.rtol = table.number("rtol");
  rule.atol = table.number("atol");
  rule.int_steps = table.integer("int_steps", 0, std::numeric_limits<int64_t>::max());
  rule.metric = table.choice("metric", {"close", "rms"});
  rule.rms_error = table.number("rms_error");
  rule.rms_warning = table.number("rms_warning");
  rule.first_output_only = table.flag("first_output_only");
  rule.state = table.choice("state", {"auto", "fresh", "carry", "shared"});
  rule.timeout = table.number("timeout", false);
  rule.engine = table.text("engine");
  rule.method_order = table.texts("method_order");
  rule.data = table.texts("data");
  if (rule.data) {
    for (std::string& path : *rule.data) path = table.resolve(path);
  }
}

void read_outcome(TableReader& table, SuiteRule& rule) {
  rule.skip = table.flag("skip");
  rule.expect = table.choice("expect", {"pass", "mismatch", "unsupported", "error", "timeout", "crash", "invalid"});
  rule.reason = table.text("reason").value_or("");
}

// A setting under a selector that is finer than the setting would silently never apply.
void check_scope(const TableReader& table, const SuiteRule& rule) {
  const auto forbid = [&](Keys settings, std::string_view scope, Keys selectors) {
    for (const std::string_view setting : settings) {
      for (const std::string_view selector : selectors) {
        if (!table.has(setting) || !table.has(selector)) continue;
        table.reject(setting, fmt::format("applies here to a whole {}, so its rule cannot have '{}'", scope, selector));
      }
    }
  };
  forbid({"engine", "method_order", "data"}, "bundle", {"method", "case", "output"});
  if (rule.state == "shared") forbid({"state"}, "bundle", {"method"});
  forbid({"state"}, "method", {"case", "output"});
  forbid({"timeout", "first_output_only"}, "case", {"output"});
  if (rule.expect != "mismatch") forbid({"expect"}, "case", {"output"});
}

}  // namespace

std::vector<SuiteRule> read_suite_settings(const std::string& path) {
  TableReader top = TableReader::open(path);
  std::vector<SuiteRule> rules(1);
  read_values(top, rules.front());
  std::vector<TableReader> tables = top.tables("rule");
  top.finish();
  for (TableReader& table : tables) {
    SuiteRule& rule = rules.emplace_back();
    read_selectors(table, rule);
    read_values(table, rule);
    read_outcome(table, rule);
    table.finish();
    check_scope(table, rule);
  }
  return rules;
}

}  // namespace bpte
