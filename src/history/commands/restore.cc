// The commands that copy a recorded or live state into the live tree.

#include "ckptfs/base/units.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/tree_restore.h"
#include "ckptfs/history/versioner.h"
#include "history/view/views.h"

namespace ckptfs::history {
namespace {

Status check_target(const RequestContext& command, kv::Reader& records, const fs::Place& target) {
  if (Views::is_view(target.directory)) return fail(Errc::read_only, "history is read-only");
  TRY(command.access.require_reachable(records, target.directory));
  if (!TRY(fs::find_entry(records, target))) return {};
  return fail(Errc::exists, "{} exists already; choose a new name", printable(target.name));
}

}  // namespace

Result<Restored> restore(const Request& request, const std::string& reference,
                         const std::string& only, const std::optional<fs::Place>& to,
                         const OnDifference& made) {
  RequestContext command(request);
  const VersionRecord source = TRY(command.resolve(reference));
  const Path part = TRY(split_path(only));
  const std::vector<Entry> along =
      TRY(entries_along(command.engine, command.access, source.root, part));

  // A removed directory is restored at its old path, below its nearest surviving ancestor.
  const bool in_place = !to && !command.entry().is(Errc::not_found);
  const InodeId base = to         ? to->directory
                       : in_place ? TRY(command.own_directory()).inode.id
                                  : request.directory;
  Path path = to ? Path{to->name} : in_place ? Path() : TRY(split_path(request.below));
  path.insert(path.end(), part.begin(), part.end());
  if (in_place && !request.dry_run) TRY(command.versioner.make_all_below(base, Reason::restore));

  Restored restored;
  std::vector<Difference> changes;
  TRY(command.edit([&](fs::Editor& editor) -> Status {
    if (to) TRY(check_target(command, editor.records(), *to));
    if (in_place)
      restored.undo_version =
          TRY(command.versioner.capture(editor.records(), base, Reason::restore)).version;
    TreeRestore tree_restore = command.tree_restore(editor);
    if (source.table == kv::Table::version) tree_restore.spare_unversioned_directories();
    TRY(tree_restore.put(base, path, along));
    changes = tree_restore.changes();
    return {};
  }));
  for (const Difference& change : changes) made(change);
  return request.dry_run ? Restored() : restored;
}

Status clone(const Request& request, const fs::Place& target, const OnDifference& made) {
  const RequestContext command(request);
  std::vector<Difference> changes;
  TRY(command.edit([&](fs::Editor& editor) -> Status {
    TRY(check_target(command, editor.records(), target));
    // Read in the edit, so that the copy is of one moment.
    const Entry source = TRY(command.entry());
    if (source.live && source.is_directory() &&
        TRY(Ancestry(editor.records()).path(source.inode.id, target.directory))) {
      return fail(Errc::invalid, "a directory cannot be cloned into itself");
    }
    TreeRestore tree_restore = command.tree_restore(editor);
    TRY(tree_restore.put(target.directory, {target.name}, &source));
    changes = tree_restore.changes();
    return {};
  }));
  for (const Difference& change : changes) made(change);
  return {};
}

}  // namespace ckptfs::history
