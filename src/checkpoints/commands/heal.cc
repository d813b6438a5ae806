// The commands that heal, and that undo a healing.

#include "checkpoints/heal/healer.h"
#include "checkpoints/heal/set_aside.h"
#include "checkpoints/parts.h"
#include "ckptfs/history/versioner.h"
#include "runs.h"

namespace ckptfs::checkpoints {
namespace {

using Done = std::function<void(const Healing&)>;

// A torn file that a living process has just closed may be about to be continued.
bool has_torn_files(const Survey& survey) {
  return std::ranges::any_of(survey.checkpoints(), [](const Checkpoint* one) {
    return one->settles_in > 0 && one->any_file(&File::is_broken);
  });
}

Status heal_below(Healer& healer, const history::Subject& subject, const Entry& directory,
                  const std::string& path, int depth, const Done& done) {
  Survey now =
      TRY(settled_survey(healer.context, subject, directory, healer.scope, has_torn_files));
  for (Healing& healing : TRY(healer.heal(directory, now))) {
    healing.path = history::join_path(path, healing.path);
    for (std::string& changed : healing.changed) changed = history::join_path(path, changed);
    done(healing);
  }
  now.series.clear();
  for (const Entry& inner : now.other_directories) {
    if (depth == kMaxRunDepth || !healer.manner.only.empty() || !subject.access.owns(inner.inode) ||
        !subject.access.require_readable(subject.parts.engine, inner, ""))
      continue;
    const Status healed =
        heal_below(healer, subject, inner, history::join_path(path, inner.name()), depth + 1, done);
    if (!healed.is(Errc::not_found)) TRY(healed);  // It may have been removed meanwhile.
  }
  return {};
}

}  // namespace

Result<Healed> heal(Checkpoints& checkpoints, const history::Request& request, const Done& done) {
  Checkpoints::Parts& parts = checkpoints.parts();
  const history::Subject subject(request);
  history::Parts& history = subject.parts;
  const InodeId top = TRY(subject.own_directory()).inode.id;
  TRY(history.live.forget_dead_writers(request.progress));
  const Start start = TRY(start_of(parts.context, subject));
  if (start.alone)
    return fail(Errc::denied,
                "that is one checkpoint, and the directory that holds it cannot be read");
  Healed healed;
  Healer healer{parts.context,        parts.recorder,        subject.access,
                {.only = start.only}, {.focus = start.only}, request.dry_run};
  healer.before_changing = [&]() -> Status {
    if (healed.undo_version != 0) return {};
    TRY(history::cut_all_below(history, top, history::Reason::heal));
    healed.undo_version =
        TRY(history::newest_version(history.engine, top)).value_or(history::Kept()).number;
    return {};
  };
  TRY(heal_below(healer, subject, start.directory, start.only.empty() ? "" : "..", 0, done));
  healed.number = healer.number;
  // If it has been taken out, its versions have gone with it.
  if (!TRY(history::Ancestry(history.engine).is_live(top))) healed.undo_version = 0;
  return healed;
}

Status undo_healing(Checkpoints& checkpoints, const history::Request& request, uint64_t number,
                    const history::OnDifference& made) {
  const history::Subject subject(request);
  history::Parts& history = subject.parts;
  const InodeId top = TRY(subject.live_directory()).inode.id;
  history::Ancestry ancestry(history.engine);
  std::vector<std::pair<std::string, history::Kept>> found;
  TRY(history::for_each_kept(
      history.engine, kv::Table::set_aside, [&](history::Kept kept) -> Status {
        if (kept.number != number) return {};
        const auto path = TRY(ancestry.path(top, kept.directory));
        if (path && subject.access.require_reachable(history.engine, kept.directory))
          found.emplace_back(history::path_text(*path), std::move(kept));
        return {};
      }));
  // A directory that is itself a checkpoint was healed from its parent.
  const fs::Place place = TRY(subject.live_directory()).inode.place;
  if (const auto kept =
          TRY(history::find_kept(history.engine, kv::Table::set_aside, place.directory, number));
      kept && found.empty()) {
    const auto is_inside = [&](const history::Note& note) {
      return (note.name + "/").starts_with(place.name + "/");
    };
    if (std::ranges::all_of(TRY(history::notes_on(history.engine, *kept)), is_inside))
      found.emplace_back("..", *kept);
  }
  if (found.empty()) {
    return fail(
        Errc::not_found,
        "there is no healing {} in or below that directory; what is set aside is kept for 7 days",
        number);
  }
  // What was brought back may be in no other version by now.
  for (const auto& [path, kept] : found) {
    if (!request.dry_run)
      TRY(history::cut_all_below(history, kept.directory, history::Reason::restore));
  }
  std::vector<history::Difference> changes;
  TRY(history::run_edit(history, request.dry_run, [&](fs::Editor& editor) -> Status {
    changes.clear();
    for (const auto& [path, kept] : found) {
      history::Mirror mirror(history, editor, subject.access);
      TRY(bring_back(editor.records(), mirror, subject.access, kept, path));
      for (history::Difference change : mirror.changes()) {
        change.path = history::join_path(path, change.path);
        changes.push_back(std::move(change));
      }
    }
    return {};
  }));
  checkpoints.parts().recorder.forget();
  for (const history::Difference& change : changes) made(change);
  return {};
}

}  // namespace ckptfs::checkpoints
