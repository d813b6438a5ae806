// The commands that copy a recorded or live state into the live tree.

#include "ckptfs/base/units.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/tree_restore.h"
#include "ckptfs/history/versioner.h"

namespace ckptfs::history {
namespace {

Status check_target(const Subject& subject, kv::Reader& records, const fs::Place& target) {
  if (Views::is_view(target.directory)) return fail(Errc::read_only, "history is read-only");
  TRY(subject.access.require_reachable(records, target.directory));
  if (!TRY(fs::find_entry(records, target))) return {};
  return fail(Errc::exists, "{} exists already; choose a new name", printable(target.name));
}

}  // namespace

Result<Restored> restore(const Request& request, const std::string& reference,
                         const std::string& only, const std::optional<fs::Place>& to,
                         const OnDifference& made) {
  const Subject subject(request);
  Parts& parts = subject.parts;
  const Kept source = TRY(subject.resolve(reference));
  const Path part = TRY(split_path(only));
  const std::vector<Entry> along =
      TRY(entries_along(parts.engine, subject.access, source.root, part));

  // A directory that has been removed comes back at its old path, below the nearest that is left.
  const bool in_place = !to && !subject.entry().is(Errc::not_found);
  const InodeId base = to         ? to->directory
                       : in_place ? TRY(subject.own_directory()).inode.id
                                  : request.directory;
  Path path = to ? Path{to->name} : in_place ? Path() : TRY(split_path(request.below));
  path.insert(path.end(), part.begin(), part.end());
  if (in_place && !request.dry_run) TRY(cut_all_below(parts, base, Reason::restore));

  Restored restored;
  std::vector<Difference> changes;
  TRY(run_edit(parts, request.dry_run, [&](fs::Editor& editor) -> Status {
    if (to) TRY(check_target(subject, editor.records(), *to));
    if (in_place)
      restored.undo_version = TRY(capture(parts, editor.records(), base, Reason::restore)).version;
    Mirror mirror(parts, editor, subject.access);
    if (source.table == kv::Table::version) mirror.spare_unversioned_directories();
    TRY(mirror.put(base, path, along));
    changes = mirror.changes();
    return {};
  }));
  for (const Difference& change : changes) made(change);
  return request.dry_run ? Restored() : restored;
}

Status clone(const Request& request, const fs::Place& target, const OnDifference& made) {
  const Subject subject(request);
  std::vector<Difference> changes;
  TRY(run_edit(subject.parts, request.dry_run, [&](fs::Editor& editor) -> Status {
    TRY(check_target(subject, editor.records(), target));
    // Read in the edit, so that the copy is of one moment.
    const Entry source = TRY(subject.entry());
    if (source.live && source.is_directory() &&
        TRY(Ancestry(editor.records()).path(source.inode.id, target.directory))) {
      return fail(Errc::invalid, "a directory cannot be cloned into itself");
    }
    Mirror mirror(subject.parts, editor, subject.access);
    TRY(mirror.put(target.directory, {target.name}, &source));
    changes = mirror.changes();
    return {};
  }));
  for (const Difference& change : changes) made(change);
  return {};
}

}  // namespace ckptfs::history
