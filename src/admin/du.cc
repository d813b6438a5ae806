#include <filesystem>
#include <unordered_set>

#include "ckptfs/history/inspect.h"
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

}  // namespace

Result<Json> run_du(const Context& context, const Json& request) {
  const std::unique_ptr<store::Inspector> inspector = context.volume.store().inspector();
  store::Usage total;
  uint64_t files = 0;
  std::unordered_set<InodeId> linked;
  const auto measure = [&](const std::string&, const fs::Inode& inode,
                           const Result<store::ContentPtr>& content) -> Status {
    if (inode.names > 1 && !linked.insert(inode.id).second) return {};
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
  TRY(for_each_file(context, subject, measure));
  const history::Holdings held = TRY(history::measure_holdings(
      context.volume.records(), context.volume.store(), subject, *inspector, context.progress));

  const store::PackTotals packs = TRY(inspector->pack_totals());
  return Json{{"files", files},
              {"written_bytes", total.written_bytes},
              {"stored_bytes", total.stored_bytes},
              {"saved_bytes",
               {{"holes", saved(total.written_bytes, total.data_bytes)},
                {"deduplication", saved(total.data_bytes, total.unique_bytes)},
                {"compression", saved(total.unique_bytes, total.compressed_bytes)},
                {"deltas", saved(total.compressed_bytes, total.stored_bytes)}}},
              {"live", json_of(held.live)},
              {"history", json_of(held.versions)},
              {"snapshots", json_of(held.snapshots)},
              {"all_would_free_bytes", held.together},
              {"held_above_bytes", held.held_above},
              {"store",
               {{"packs", packs.packs},
                {"pack_bytes", packs.bytes},
                {"dead_bytes", packs.dead_bytes},
                {"metadata_bytes", size_of_files_in(context.volume.folder().database_path())}}}};
}

}  // namespace ckptfs::admin
