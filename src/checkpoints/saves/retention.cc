#include "retention.h"

#include <ranges>

#include "ckptfs/history/records.h"

namespace ckptfs::checkpoints {
namespace {

Result<Survey> survey_either(const Context& context, const Entry& directory) {
  std::optional<Survey> itself = TRY(survey_itself(context, directory, {}));
  return itself ? std::move(*itself) : TRY(survey(context, directory, {}, {kNewestFew}));
}

bool has_complete(const Survey& survey) {
  return std::ranges::any_of(survey.series, &Series::newest_complete);
}

void add(history::Needed& needed, uint64_t version, const Checkpoint& save) {
  needed.versions.insert(version);
  if (save.directory) needed.entries.emplace(save.directory->inode.id, ContentId());
  for (const File& file : save.files) {
    needed.entries.emplace(file.inode().id, file.inode().content);
    if (file.path.find('/') != std::string::npos)
      needed.entries.emplace(file.inode().place.directory, ContentId());
  }
}

}  // namespace

Result<history::Needed> last_saves_in(const Context& context, InodeId directory,
                                      bool space_is_short) {
  history::Needed needed;
  Result<Entry> live = history::live_entry(context.engine, directory);
  if (live.is(Errc::not_found)) return needed;
  const Survey now = TRY(survey_either(context, TRY(std::move(live))));
  bool any_present = false;
  for (const Series& series : now.series) {
    // A series that was deleted outright may have been deleted to make room.
    const bool present = !std::ranges::all_of(series.checkpoints, &Checkpoint::removed);
    any_present = any_present || present;
    if (series.last_save && series.last_save->needed && (present || !space_is_short))
      add(needed, series.last_save->record.version, series.last_save->checkpoint);
  }
  if (!needed.versions.empty() || !any_present || has_complete(now)) return needed;
  // No record names the last complete save, so search the versions for it.
  auto versions = TRY(history::list_records(context.engine, kv::Table::version, directory));
  for (history::VersionRecord& version : versions | std::views::reverse) {
    if (version.root.tree.tensor_files == 0) continue;
    const history::TreePin pin = TRY(context.pins.pin(version));
    if (!pin) continue;
    const Survey then = TRY(survey_either(context, version.root));
    for (const Series& series : then.series) {
      if (const Checkpoint* save = series.newest_complete()) add(needed, version.number, *save);
    }
    if (!needed.versions.empty()) break;
  }
  return needed;
}

}  // namespace ckptfs::checkpoints
