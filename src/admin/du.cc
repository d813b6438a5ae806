#include <filesystem>
#include <map>
#include <unordered_set>

#include "admin/history_json.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fs/owner.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/history/request_context.h"
#include "handlers.h"

namespace ckptfs::admin {
namespace {

uint64_t size_of_files_in(const std::string& directory) {
  uint64_t bytes = 0;
  for (const std::string& name :
       system_disk().list(directory).value_or(std::vector<std::string>())) {
    std::error_code gone;
    const uint64_t size = std::filesystem::file_size(std::filesystem::path(directory) / name, gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

int64_t saved(uint64_t before, uint64_t after) { return static_cast<int64_t>(before - after); }

Json json_of(const history::Holdings::Share& share) {
  return {{"stored_bytes", share.holds}, {"would_free_bytes", share.only}};
}

// The largest first.
Result<Json> children_of(const history::RequestContext& command) {
  std::multimap<uint64_t, Json, std::greater<>> by_size;
  for (const auto& [name, usage] : TRY(history::measure_children(command))) {
    by_size.emplace(usage.live + usage.superseded + usage.trash + usage.snapshots,
                    Json{{"name", as_utf8(name)},
                         {"live_bytes", usage.live},
                         {"superseded_bytes", usage.superseded},
                         {"trash_bytes", usage.trash},
                         {"snapshots_bytes", usage.snapshots}});
  }
  Listing children{kMaxChangesListed};
  for (auto& [bytes, child] : by_size) children.add(std::move(child));
  return std::move(children.items);
}

// These totals would tell a user of other users' files.
Result<Json> store_totals(const Context& context, store::Inspector& inspector) {
  if (!fs::owns_the_store(context.caller.uid)) return Json();
  const store::PackTotals packs = TRY(inspector.pack_totals());
  return Json{{"packs", packs.packs},
              {"pack_bytes", packs.bytes},
              {"dead_bytes", packs.dead_bytes},
              {"kept_freed", TRY(retired_packs(inspector, store::Retired::freed))},
              {"set_aside", TRY(retired_packs(inspector, store::Retired::set_aside))},
              {"metadata_bytes", size_of_files_in(context.volume.folder().database_path())},
              {"backup_bytes", size_of_files_in(context.volume.folder().backups_path())}};
}

}  // namespace

Result<Json> run_du(const Context& context, const Json& request) {
  const std::unique_ptr<store::Inspector> inspector = context.volume.store().inspector();
  store::Usage total;
  uint64_t files = 0;
  std::unordered_set<InodeId> linked;
  const auto measure = [&](const std::string&, const fs::Inode& inode) -> Status {
    if (inode.names > 1 && !linked.insert(inode.id).second) return {};
    const Result<store::ContentPtr> content = context.volume.store().content(inode.content);
    if (content.is(Errc::not_found)) return {};  // It has just been replaced.
    const store::Usage usage = TRY(inspector->measure(TRY(content)));
    ++files;
    total.written_bytes += usage.written_bytes;
    total.data_bytes += usage.data_bytes;
    total.unique_bytes += usage.unique_bytes;
    total.compressed_bytes += usage.compressed_bytes;
    total.stored_bytes += usage.stored_bytes;
    context.progress.done_bytes += usage.data_bytes;
    return {};
  };
  const InodeId subject = TRY(subject_of(context, request));
  history::Request asked = request_of(context, request);
  asked.read_only = asked.read_only || !context.mounted;
  const history::RequestContext command(asked);
  TRY(command.entry());
  TRY(command.sort_removals());
  // First, since it tells the inspector which files the caller may know of.
  const history::Holdings held = TRY(history::measure_holdings(command, subject, *inspector));
  TRY(history::for_each_readable_file(command, subject, measure));
  Json usage = {{"files", files},
                {"written_bytes", total.written_bytes},
                {"stored_bytes", total.stored_bytes},
                {"saved_bytes",
                 {{"holes", saved(total.written_bytes, total.data_bytes)},
                  {"deduplication", saved(total.data_bytes, total.unique_bytes)},
                  {"compression", saved(total.unique_bytes, total.compressed_bytes)},
                  {"deltas", saved(total.compressed_bytes, total.stored_bytes)}}},
                {"live", json_of(held.live)},
                {"history", json_of(held.versions)},
                {"superseded", json_of(held.superseded)},
                {"trash", json_of(held.trash)},
                {"snapshots", json_of(held.snapshots)},
                {"all_would_free_bytes", held.together},
                {"held_above_bytes", held.held_above},
                {"store", TRY(store_totals(context, *inspector))}};
  if (flag(request, "children")) usage["children"] = TRY(children_of(command));
  return usage;
}

}  // namespace ckptfs::admin
