// History's commands, from and to JSON.

#include <array>

#include "ckptfs/base/units.h"
#include "ckptfs/checkpoints/commands.h"
#include "ckptfs/history/records.h"
#include "history_json.h"

namespace ckptfs::admin {
namespace {

using history::Difference;
using history::VersionInfo;

std::optional<fs::Place> target_of(const Json& request) {
  const std::optional<uint64_t> directory = number(request, "target_directory");
  if (!directory) return std::nullopt;
  return fs::Place{{*directory}, bytes_field(request, "target_name")};
}

Json json_of(const history::PolicyFields& fields) {
  Json set = Json::object();
  if (fields.keep_last) set["keep_last"] = *fields.keep_last;
  if (fields.keep_within) set["keep_within_seconds"] = *fields.keep_within;
  if (fields.max_age) set["max_age_seconds"] = *fields.max_age;
  if (fields.auto_heal) set["auto_heal"] = *fields.auto_heal;
  if (fields.keep_every) set["keep_every"] = *fields.keep_every;
  return set;
}

}  // namespace

history::Request request_of(const Context& context, const Json& request) {
  return {context.volume.history(), context.caller,
          context.directory,        bytes_field(request, "below"),
          context.progress,         flag(request, "dry_run"),
          context.read_only};
}

history::RestoreOptions restore_options_of(const Json& request) {
  return {bytes_field(request, "only"), target_of(request), flag(request, "partial")};
}

Json json_of(const VersionInfo& listed) {
  Json all = {{"name", as_utf8(listed.name)},  {"path", as_utf8(listed.path)},
              {"time", utc_text(listed.time)}, {"age_seconds", age_seconds(listed.time)},
              {"reason", listed.reason},       {"files", listed.files},
              {"bytes", listed.bytes},         {"partial", listed.is_partial}};
  if (listed.location.empty()) return all;
  all["removed"] = listed.is_removed;
  all["location"] = as_utf8(listed.location);
  return all;
}

int64_t age_seconds(Timestamp time) {
  return std::max<int64_t>(0, static_cast<int64_t>(seconds_between(time, wall_time())));
}

Json json_of_names(const std::vector<std::string>& names) {
  Json list = Json::array();
  for (const std::string& name : names) list.push_back(as_utf8(name));
  return list;
}

history::OnDifference into(Listing& changes) {
  return [&changes](const Difference& difference) {
    constexpr std::array kKinds = {"added", "removed", "changed", "attributes"};
    const bool directory = difference.path.ends_with('/');
    Json change = {{"change", kKinds.at(static_cast<size_t>(difference.kind))},
                   {"path", as_utf8(difference.path)},
                   {"old_bytes", directory ? 0 : difference.old_bytes},
                   {"new_bytes", directory ? 0 : difference.new_bytes}};
    if (const auto& tensors = difference.tensors) {
      change["tensors"] = {{"added", json_of_names(tensors->added)},
                           {"removed", json_of_names(tensors->removed)},
                           {"changed", json_of_names(tensors->changed)},
                           {"unchanged", tensors->unchanged}};
    }
    changes.add(std::move(change));
  };
}

Result<Json> run_versions(const Context& context, const Json& request) {
  Json versions = Json::array();
  const auto checkpoints =
      TRY(context.volume.checkpoints().latest_of_versions(request_of(context, request)));
  for (const VersionInfo& listed : TRY(history::list_versions(request_of(context, request)))) {
    Json version = {{"number", std::stoull(listed.name)}};
    version.update(json_of(listed));
    version.erase("path");
    const auto newest = checkpoints.find(version["number"]);
    version["checkpoint"] = newest == checkpoints.end()
                                ? Json()
                                : Json(newest->second.empty() ? "." : as_utf8(newest->second));
    versions.push_back(std::move(version));
  }
  return Json{{"versions", std::move(versions)}};
}

Result<Json> run_snapshot_create(const Context& context, const Json& request) {
  return json_of(
      TRY(history::create_snapshot(request_of(context, request), bytes_field(request, "name"))));
}

Result<Json> run_snapshot_list(const Context& context, const Json& request) {
  Json snapshots = Json::array();
  for (const VersionInfo& listed : TRY(history::list_snapshots(request_of(context, request)))) {
    snapshots.push_back(json_of(listed));
  }
  return Json{{"snapshots", std::move(snapshots)}};
}

Result<Json> run_snapshot_delete(const Context& context, const Json& request) {
  Json deleted = json_of(
      TRY(history::delete_snapshot(request_of(context, request), bytes_field(request, "name"))));
  deleted["dry_run"] = flag(request, "dry_run");
  return deleted;
}

Result<Json> run_policy(const Context& context, const Json& request) {
  history::PolicyFields fields{number(request, "keep_last"), number(request, "keep_within_seconds"),
                               number(request, "max_age_seconds")};
  if (fields.keep_within > kNoLimit || fields.max_age > kNoLimit)
    return fail(Errc::invalid, "that is too long a time");
  if (request.contains("auto_heal")) fields.auto_heal = flag(request, "auto_heal");
  fields.keep_every = number(request, "keep_every");
  const bool sets = fields != history::PolicyFields();
  if ((sets || flag(request, "inherit")) && !flag(request, "dry_run")) TRY(check_writable(context));
  const auto [policy, own, contradiction, dropped] = TRY(history::set_policy(
      request_of(context, request), {fields, flag(request, "inherit"), flag(request, "force")}));
  Json result = json_of(history::PolicyFields{policy.keep_last, policy.keep_within, policy.max_age,
                                              policy.auto_heal, policy.keep_every});
  result["counts_saves"] = policy.keep_last_is_set || policy.keep_within_is_set;
  result["contradiction"] = contradiction.empty() ? Json() : Json(contradiction);
  result["dropped_count"] = dropped;
  result["keeps_nothing"] = policy.keeps_nothing();
  result["set_here"] = json_of(own);
  result["dry_run"] = flag(request, "dry_run");
  return result;
}

Result<Json> run_prune(const Context& context, const Json& request) {
  Listing dropped{kMaxChangesListed};
  uint64_t removals = 0;
  TRY(history::prune(
      request_of(context, request), flag(request, "all"), [&](const VersionInfo& listed) {
        const bool removal = std::ranges::count(history::kRemovalTables, listed.table) > 0;
        removal ? void(++removals) : dropped.add(json_of(listed));
      }));
  return Json{{"dry_run", flag(request, "dry_run")},
              {"dropped_count", dropped.count},
              {"dropped", std::move(dropped.items)},
              {"dropped_removal_count", removals}};
}

Result<Json> run_diff(const Context& context, const Json& request) {
  Listing changes{kMaxChangesListed};
  TRY(history::diff(request_of(context, request), bytes_field(request, "from"),
                    bytes_field(request, "to"), into(changes)));
  return Json{{"change_count", changes.count}, {"changes", std::move(changes.items)}};
}

Result<Json> run_restore(const Context& context, const Json& request) {
  Listing changes{kMaxChangesListed};
  const history::Restored restored =
      TRY(history::restore(request_of(context, request), bytes_field(request, "from"),
                           restore_options_of(request), into(changes)));
  return Json{{"dry_run", flag(request, "dry_run")},
              {"undo_version", or_null(restored.undo_version)},
              {"partial", restored.was_partial},
              {"change_count", changes.count},
              {"changes", std::move(changes.items)}};
}

Result<Json> run_clone(const Context& context, const Json& request) {
  const std::optional<fs::Place> target = target_of(request);
  if (!target) return fail(Errc::invalid, "the request has no target");
  uint64_t files = 0;
  uint64_t bytes = 0;
  TRY(history::clone(request_of(context, request), *target, [&](const Difference& made) {
    files += made.path.ends_with('/') ? 0 : 1;
    bytes += made.new_bytes;
  }));
  return Json{{"files", files}, {"bytes", bytes}};
}

}  // namespace ckptfs::admin
