// The commands about what was removed, from and to JSON.
#include <map>

#include "admin/handlers.h"
#include "admin/history_json.h"
#include "ckptfs/base/units.h"

namespace ckptfs::admin {
namespace {

// The newest kMaxChangesListed, and a count of all.
class Newest {
 public:
  void add(history::VersionInfo listed) {
    ++count;
    const Timestamp time = listed.time;
    kept_.emplace(time, std::move(listed));
    if (kept_.size() > kMaxChangesListed) kept_.erase(std::prev(kept_.end()));
  }

  Json json() const {
    Json list = Json::array();
    for (const auto& [time, listed] : kept_) {
      list.push_back({{"path", listed.path.empty() ? "." : as_utf8(listed.path)},
                      {"time", utc_text(time)},
                      {"age_seconds", age_seconds(time)},
                      {"files", listed.files},
                      {"bytes", listed.bytes},
                      {"location", as_utf8(listed.location)}});
    }
    return list;
  }

  uint64_t count = 0;

 private:
  std::multimap<Timestamp, history::VersionInfo, std::greater<>> kept_;
};

}  // namespace

Result<Json> run_trash(const Context& context, const Json& request) {
  Newest removed, superseded;
  TRY(history::list_removed(request_of(context, request), [&](history::VersionInfo listed) {
    (listed.table == kv::Table::superseded ? superseded : removed).add(std::move(listed));
  }));
  return Json{{"removed_count", removed.count},
              {"removed", removed.json()},
              {"superseded_count", superseded.count},
              {"superseded", superseded.json()}};
}

Result<Json> run_undelete(const Context& context, const Json& request) {
  uint64_t files = 0;
  uint64_t bytes = 0;
  const history::Undeleted undeleted =
      TRY(history::undelete(request_of(context, request), restore_options_of(request),
                            [&](const history::Difference& made) {
                              files += made.path.ends_with('/') ? 0 : 1;
                              bytes += made.new_bytes;
                            }));
  return Json{{"dry_run", flag(request, "dry_run")},
              {"files", files},
              {"bytes", bytes},
              {"time", utc_text(undeleted.time)},
              {"age_seconds", age_seconds(undeleted.time)},
              {"partial", undeleted.was_partial},
              {"left_count", undeleted.others}};
}

Result<Json> run_purge(const Context& context, const Json& request) {
  const history::Purged purged = TRY(history::purge(request_of(context, request)));
  Json snapshots = Json::array();
  for (const history::VersionInfo& listed : purged.snapshots)
    snapshots.push_back({{"name", as_utf8(listed.name)}, {"path", as_utf8(listed.path)}});
  return Json{{"dry_run", flag(request, "dry_run")},
              {"versions", purged.versions},
              {"removals", purged.removals},
              {"freed_bytes", purged.freed_bytes},
              {"live", purged.is_live},
              {"left_other_users_files", purged.left_others},
              {"snapshots", std::move(snapshots)}};
}

}  // namespace ckptfs::admin
