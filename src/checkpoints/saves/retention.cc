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

}  // namespace

Result<std::set<uint64_t>> versions_with_last_saves(const Context& context, InodeId directory,
                                                    bool space_is_short) {
  std::set<uint64_t> needed;
  Result<Entry> live = history::live_entry(context.engine, directory);
  if (live.is(Errc::not_found)) return needed;
  const Survey now = TRY(survey_either(context, TRY(std::move(live))));
  bool any_present = false;
  for (const Series& series : now.series) {
    // A series that was deleted outright may have been deleted to make room.
    const bool present = !std::ranges::all_of(series.checkpoints, &Checkpoint::removed);
    any_present = any_present || present;
    if (series.last_save && series.last_save->needed && (present || !space_is_short))
      needed.insert(series.last_save->record.version);
  }
  if (!needed.empty() || !any_present || has_complete(now)) return needed;
  // No record names the last complete save, so search the versions for it.
  auto versions = TRY(history::list_records(context.engine, kv::Table::version, directory));
  for (history::VersionRecord& version : versions | std::views::reverse) {
    if (version.root.tree.tensor_files == 0) continue;
    const history::TreePin pin = TRY(context.pins.pin(version));
    if (pin && has_complete(TRY(survey_either(context, version.root))))
      return std::set{version.number};
  }
  return needed;
}

}  // namespace ckptfs::checkpoints
