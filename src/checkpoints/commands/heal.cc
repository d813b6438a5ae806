// The commands that heal, and that undo a healing.

#include "checkpoints/heal/healer.h"
#include "checkpoints/heal/set_aside.h"
#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/history/versioner.h"
#include "runs.h"

namespace ckptfs::checkpoints {
namespace {

using Done = std::function<void(const Healing&)>;

// A torn file that a living process has just closed may be about to be continued.
bool has_torn_files(const Survey& survey) {
  return std::ranges::any_of(survey.checkpoints(), [](const Checkpoint* one) {
    return one->decided_in > 0 && one->any_file(&File::is_broken);
  });
}

Status heal_below(Healer& healer, const history::RequestContext& command, const Entry& directory,
                  const std::string& path, int depth, const Done& done) {
  Survey now =
      TRY(survey_when_decided(healer.context, command, directory, healer.scope, has_torn_files));
  for (Healing& healing : TRY(healer.heal(directory, now))) {
    healing.path = history::join_path(path, healing.path);
    for (std::string& changed : healing.changed) changed = history::join_path(path, changed);
    done(healing);
  }
  now.series.clear();
  for (const Entry& inner : now.other_directories) {
    if (depth == kMaxRunDepth || !healer.manner.only.empty() || !command.access.owns(inner.inode) ||
        !command.access.require_readable(command.engine, inner, ""))
      continue;
    const Status healed =
        heal_below(healer, command, inner, history::join_path(path, inner.name()), depth + 1, done);
    if (!healed.is(Errc::not_found)) TRY(healed);  // It may have been removed meanwhile.
  }
  return {};
}

}  // namespace

Result<Healed> Checkpoints::heal(const history::Request& request, const Done& done) {
  const history::RequestContext command(request);
  const InodeId top = TRY(command.own_directory()).inode.id;
  TRY(command.live.forget_dead_writers(request.progress));
  const Start start = TRY(start_of(*context_, command));
  if (start.alone)
    return fail(Errc::denied,
                "that is one checkpoint, and the directory that holds it cannot be read");
  Healed healed;
  Healer healer{
      *context_,      *recorder_, command.access, {.only = start.only}, {.focus = start.only},
      request.dry_run};
  healer.before_changing = [&]() -> Status {
    if (healed.undo_version != 0) return {};
    TRY(command.versioner.make_all_below(top, history::Reason::heal));
    healed.undo_version =
        TRY(history::newest_version(command.engine, top)).value_or(history::VersionRecord()).number;
    return {};
  };
  TRY(heal_below(healer, command, start.directory, start.only.empty() ? "" : "..", 0, done));
  healed.number = healer.number;
  // If healing removed the directory itself, its versions went with it.
  if (!TRY(history::Ancestry(command.engine).is_live(top))) healed.undo_version = 0;
  return healed;
}

Status Checkpoints::undo_healing(const history::Request& request, uint64_t number,
                                 const history::OnDifference& made) {
  const history::RequestContext command(request);
  const InodeId top = TRY(command.live_directory()).inode.id;
  history::Ancestry ancestry(command.engine);
  std::vector<std::pair<std::string, history::VersionRecord>> found;
  TRY(history::for_each_record(
      command.engine, kv::Table::set_aside, [&](history::VersionRecord record) -> Status {
        if (record.number != number) return {};
        const auto path = TRY(ancestry.path(top, record.directory));
        if (path && command.access.require_reachable(command.engine, record.directory))
          found.emplace_back(history::path_text(*path), std::move(record));
        return {};
      }));
  // A directory that is itself a checkpoint was healed from its parent.
  const fs::Place place = TRY(command.live_directory()).inode.place;
  if (const auto record =
          TRY(history::find_record(command.engine, kv::Table::set_aside, place.directory, number));
      record && found.empty()) {
    const auto is_inside = [&](const history::Note& note) {
      return (note.name + "/").starts_with(place.name + "/");
    };
    if (std::ranges::all_of(TRY(history::notes_on(command.engine, *record)), is_inside))
      found.emplace_back("..", *record);
  }
  std::vector<history::TreePin> pins;
  for (auto one = found.begin(); one != found.end();) {
    pins.push_back(TRY(context_->pins.pin(one->second)));
    one = pins.back() ? one + 1 : found.erase(one);
  }
  if (found.empty()) {
    return fail(
        Errc::not_found,
        "there is no healing {} in or below that directory; what is set aside is kept for 7 days",
        number);
  }
  // Version the healed state first: by now no other version may hold the restored files.
  for (const auto& [path, record] : found) {
    if (!request.dry_run)
      TRY(command.versioner.make_all_below(record.directory, history::Reason::restore));
  }
  std::vector<history::Difference> changes;
  TRY(command.edit([&](fs::Editor& editor) -> Status {
    changes.clear();
    for (const auto& [path, record] : found) {
      history::TreeRestore tree_restore = command.tree_restore(editor);
      TRY(bring_back(editor.records(), tree_restore, command.access, record, path));
      for (history::Difference change : tree_restore.changes()) {
        change.path = history::join_path(path, change.path);
        changes.push_back(std::move(change));
      }
    }
    return {};
  }));
  recorder_->forget();
  for (const history::Difference& change : changes) made(change);
  return {};
}

}  // namespace ckptfs::checkpoints
