#include "host/profile/profile_json.h"

#include <nlohmann/json.hpp>

#include "runtime/core/error.h"

namespace bpte {
namespace {

using Json = nlohmann::ordered_json;

// An object without the members that say nothing: null, empty text and empty lists.
Json sparse(std::initializer_list<std::pair<const char*, Json>> members) {
  Json json = Json::object();
  for (const auto& [key, value] : members) {
    const bool is_blank = value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty();
    if (!is_blank) json[key] = value;
  }
  return json;
}

template <class Value>
Json when(bool known, const Value& value) {
  return known ? Json(value) : Json();
}

Json maybe(std::optional<double> value) { return when(value.has_value(), value.value_or(0)); }

template <class Item, class Convert>
Json list(const std::vector<Item>& items, const Convert& convert) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(convert(item));
  return json;
}

Json with_origin(Json json, const SourceOrigin& origin) {
  json.update(sparse({{"module", origin.module}, {"source", origin.source}, {"code", origin.code}}));
  return json;
}

const char* place_of(const TraceSite& site) {
  if (site.kind == TraceSite::Kind::kGpuDispatch) return "gpu";
  return site.kind >= TraceSite::Kind::kDelegateCall ? "delegate" : "cpu";
}

Json json_of(const OperatorRow& row, const Profile& profile) {
  const TraceSite& site = row.site;
  const auto fused = [](const TraceSite::Fused& each) { return sparse({{"id", each.id}, {"name", each.name}}); };
  const auto covered = [](const CoveredNode& node) { return with_origin(sparse({{"name", node.name}}), node.origin); };
  return with_origin(sparse({{"name", site.name},
                             {"kind", row.kind},
                             {"place", place_of(site)},
                             {"instruction", site.instruction},
                             {"node", when(site.node >= 0, site.node)},
                             {"implementation", site.implementation},
                             {"fused", list(site.fused, fused)},
                             {"shapes", site.shapes},
                             {"median", row.time.median},
                             {"noise", row.time.noise},
                             {"share", profile.share_of(row.time.median)},
                             {"calls", row.calls},
                             {"gflops", maybe(row.gflops)},
                             {"covers", list(row.covers, covered)}}),
                     row.origin);
}

Json json_of(const KindRow& row, const Profile& profile) {
  return sparse({{"kind", row.kind},
                 {"median", row.time},
                 {"share", profile.share_of(row.time)},
                 {"calls", row.calls},
                 {"gflops", maybe(row.gflops)}});
}

Json json_of(const DeviceReading& reading) {
  return sparse({{"cpu", reading.cpu},
                 {"governor", reading.governor},
                 {"megahertz", when(reading.kilohertz > 0, static_cast<double>(reading.kilohertz) / 1000)},
                 {"celsius", when(reading.millidegrees != 0, static_cast<double>(reading.millidegrees) / 1000)}});
}

Json json_of_change(const Change& change) {
  return sparse({{"name", change.name},
                 {"before", change.before.median},
                 {"after", change.after.median},
                 {"noise", change.before.noise + change.after.noise},
                 {"regressed", change.regressed}});
}

Json json_of(const std::optional<Comparison>& comparison) {
  if (!comparison) return {};
  return sparse({{"regressed", comparison->regressed()},
                 {"model", json_of_change(comparison->model)},
                 {"operators", list(comparison->operators, json_of_change)}});
}

Json json_of(const Profile& profile) {
  const Timing& timing = profile.timing;
  const auto row = [&](const auto& each) { return json_of(each, profile); };
  return sparse({{"path", profile.path},
                 {"method", profile.method},
                 {"case", profile.case_index},
                 {"unit", profile.unit()},
                 {"complete", profile.complete},
                 {"platform", profile.platform},
                 {"threads", when(profile.threads > 0, profile.threads)},
                 {"etrecord", profile.etrecord},
                 {"device_before", json_of(profile.before)},
                 {"device_after", json_of(profile.after)},
                 {"peak_memory_bytes", when(profile.after.peak_bytes > 0, profile.after.peak_bytes)},
                 {"too_noisy", profile.noise},
                 {"notes", profile.notes},
                 {"load", maybe(profile.load)},
                 {"first_run", maybe(profile.first_run)},
                 {"min", timing.min},
                 {"median", timing.typical.median},
                 {"p90", timing.p90},
                 {"p99", timing.p99},
                 {"max", timing.max},
                 {"spread", timing.spread},
                 {"noise", timing.typical.noise},
                 {"delegated", profile.delegated},
                 {"undelegated", profile.undelegated},
                 {"overhead", profile.overhead},
                 {"baseline", json_of(profile.comparison)},
                 {"kinds", list(profile.kinds, row)},
                 {"operators", list(profile.operators, row)},
                 {"samples", timing.samples}});
}

Estimate estimate_in(const Json& json) {
  const Estimate estimate{json.at("median"), json.at("noise")};
  verify(estimate.median >= 0 && estimate.noise >= 0, "it holds a negative time");
  return estimate;
}

Profile profile_in(const Json& json) {
  Profile profile{.path = json.at("path"),
                  .method = json.value("method", ""),
                  .case_index = json.at("case"),
                  .in_cycles = json.at("unit") == "cycles",
                  .complete = json.at("complete"),
                  .platform = json.value("platform", ""),
                  .threads = json.value("threads", 0U),
                  .timing = {estimate_in(json)},
                  .noise = json.value("too_noisy", std::vector<std::string>())};
  if (!json.contains("operators")) return profile;
  for (const Json& row : json["operators"]) {
    profile.operators.push_back({.site = {.name = row.value("name", "")}, .time = estimate_in(row)});
  }
  return profile;
}

}  // namespace

std::string profiles_to_json(const std::vector<Profile>& profiles, const std::string& run_json) {
  std::string text = fmt::format("{{\"profile_version\":{},\"profiles\":[", kProfileVersion);
  for (const Profile& profile : profiles) {
    text.append(&profile == profiles.data() ? "\n" : ",\n");
    text.append(json_of(profile).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  return text + "\n],\n" + run_json.substr(1);
}

std::vector<Profile> profiles_from_json(std::string_view text) {
  // Copying a value recurses, so one that is nested without end must not get that far.
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    verify(depth < 32, "it is nested too deeply");
    return true;
  };
  try {
    const Json json = Json::parse(text, limit_depth);
    verify(json.contains("profile_version"), "it was not written by bpte profile --json");
    const int version = json["profile_version"];
    verify(version <= kProfileVersion, "it is of version {} and this bpte reads up to {}", version, kProfileVersion);
    std::vector<Profile> profiles;
    for (const Json& each : json.at("profiles")) profiles.push_back(profile_in(each));
    return profiles;
  } catch (const Json::exception& error) {
    fail(Fault::kInvalid, "it is not a profile's JSON: {:.200}", error.what());
  }
}

}  // namespace bpte
