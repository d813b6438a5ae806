// The commands that copy a recorded or live state into the live tree.

#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/search.h"
#include "ckptfs/history/tree_restore.h"
#include "ckptfs/history/versioner.h"

namespace ckptfs::history {
namespace {

// A version without its weights would bring back a mix of two saves, or none.
Status check_whole(const RequestContext& command, const std::vector<Found>& gaps) {
  for (const Found& gap : gaps) {
    if (gap_of(gap.entry) != Gap::expired) continue;
    const bool named = command.access.owns(gap.entry.inode);
    return fail(Errc::not_found,
                "that version no longer has {}; --partial restores the rest, and --only a part",
                named ? printable(fs::abridged(path_text(gap.path))) : "all its files");
  }
  return {};
}

}  // namespace

Result<Restored> restore(const Request& request, const std::string& reference,
                         const RestoreOptions& options, const OnDifference& made) {
  const std::optional<fs::Place>& to = options.to;
  RequestContext command(request);
  const VersionRecord source = TRY(command.resolve(reference));
  const Path part = TRY(split_path(options.only));
  const std::vector<Entry> along =
      TRY(entries_along(command.engine, command.access, source.root, part));

  const std::vector<Found> gaps = TRY(gaps_below(command.engine, along.back()));
  if (!options.partial) TRY(check_whole(command, gaps));
  if (!to && request.below.empty() && !source.root.is_directory())
    return fail(Errc::is_directory,
                "that snapshot is of a file, and a directory has its name now; use --to NEW");
  // A file, or a removed directory, is restored at its old path, below its nearest live ancestor.
  const bool in_place = !to && source.root.is_directory() && !command.entry().is(Errc::not_found);
  const InodeId base = to         ? to->directory
                       : in_place ? TRY(command.own_directory()).inode.id
                                  : request.directory;
  Path path = to ? Path{to->name} : in_place ? Path() : TRY(split_path(request.below));
  path.insert(path.end(), part.begin(), part.end());
  if (in_place && !request.dry_run) TRY(command.versioner.make_all_below(base, Reason::restore));

  Restored restored{.was_partial = !gaps.empty()};
  std::vector<Difference> changes;
  TRY(command.edit([&](fs::Editor& editor) -> Status {
    if (to) TRY(command.check_target(editor.records(), *to));
    if (in_place)
      restored.undo_version =
          TRY(command.versioner.capture(editor.records(), base, Reason::restore)).version;
    TreeRestore tree_restore = command.tree_restore(editor);
    if (source.table == kv::Table::version) tree_restore.spare_unversioned_directories();
    if (options.partial) tree_restore.skip_what_is_unreadable();
    TRY(tree_restore.put(base, path, along));
    changes = tree_restore.changes();
    return {};
  }));
  for (const Difference& change : changes) made(change);
  if (request.dry_run) restored.undo_version = 0;
  return restored;
}

Status clone(const Request& request, const fs::Place& target, const OnDifference& made) {
  const RequestContext command(request);
  std::vector<Difference> changes;
  TRY(command.edit([&](fs::Editor& editor) -> Status {
    TRY(command.check_target(editor.records(), target));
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
