// The commands that list what was removed, and bring it back.
#include <algorithm>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/search.h"
#include "history/retention/removals.h"

namespace ckptfs::history {
namespace {

Path joined(Path path, const Path& below) {
  path.insert(path.end(), below.begin(), below.end());
  return path;
}

// A removal, or a part of one, that has the request's path or lies below it.
struct Candidate {
  VersionRecord record;
  Path inner;  // From the record's root to the entry.
  Path below;  // From the request's path to the entry.
  Entry entry;
  TreePin pin;
};

bool can_list(const RequestContext& command, const Entry& directory) {
  return command.access.require(directory.inode, R_OK | X_OK, "").has_value();
}

// Visits the largest parts of removals that are the caller's. Somebody else's removed directory may
// have some.
Status for_each_candidate(const RequestContext& command,
                          const std::function<Status(Candidate)>& visit) {
  const Path wanted = TRY(command.path_from_root());
  TreeSearch own(command.engine, {}, [&](const Entry& entry) -> Result<TreeSearch::Verdict> {
    TRY(command.request.progress.keep_going());
    if (command.access.owns(entry.inode)) return TreeSearch::Verdict::take;
    return can_list(command, entry) ? TreeSearch::Verdict::enter : TreeSearch::Verdict::pass;
  });
  const auto look = [&](const Path& path, VersionRecord record) -> Status {
    if (record.removal->fleeting || record.removal->unassembled) return {};
    const TreePin pin = TRY(command.pins.pin(record));
    const Path inner = rest_of(wanted, path.size());
    const auto top =
        pin ? TRY(entry_at(command.engine, record.root, path_text(inner))) : std::nullopt;
    if (!top) return {};
    std::vector<Found> parts = {{{}, *top}};
    if (!command.access.owns(top->inode))
      parts = can_list(command, *top) ? TRY(own.below(*top)) : std::vector<Found>();
    for (Found& part : parts) {
      TRY(visit({record, joined(inner, part.path), joined(rest_of(path, wanted.size()), part.path),
                 std::move(part.entry), pin}));
    }
    return command.request.progress.keep_going();
  };
  for (const kv::Table table : kRemovalTables) TRY(command.for_each_around(table, look));
  return {};
}

// The newest run of removals from below the path, without those whose names are in use again.
Result<std::vector<Candidate>> last_sweep(const RequestContext& command,
                                          std::span<const Candidate> candidates,
                                          const std::optional<Entry>& directory) {
  std::vector<Candidate> sweep;
  std::set<Path> taken;
  Timestamp began;
  for (const Candidate& one : candidates) {
    const VersionRecord& record = one.record;
    if (one.below.empty() || record.table == kv::Table::superseded ||
        record.reason == Reason::overwritten || taken.contains(one.below) ||
        (directory && TRY(entry_at(command.engine, *directory, path_text(one.below)))))
      continue;
    const bool same_tool = !sweep.empty() && command.files.is_tool(record.removal->remover) &&
                           record.removal->thread == sweep.back().record.removal->thread;
    if (!sweep.empty() && !is_one_sweep(record.time, began, same_tool)) break;
    began = sweep.empty() ? record.removal->began : std::min(began, record.removal->began);
    taken.insert(one.below);
    sweep.push_back(one);
  }
  std::ranges::sort(sweep, {}, &Candidate::below);  // A directory comes before its entries.
  return sweep;
}

// Whether a live directory has nothing but what the removed one had, and is no more open: it is
// empty, or an earlier undelete has made it.
Result<bool> is_part_of(kv::Reader& reader, const Entry& now, const Entry& then, size_t depth = 0) {
  if (!now.is_directory() || !then.is_directory() || depth > fs::kMaxDepth)
    return !now.is_directory() && now.inode.content && now.inode.content == then.inode.content &&
           now.inode.mode == then.inode.mode;
  if (now.inode.uid != then.inode.uid ||
      (now.inode.mode & ~then.inode.mode & (S_IRWXG | S_IRWXO)) != 0)
    return false;
  for (const Entry& child : TRY(children_of(reader, now))) {
    const std::optional<Entry> twin = TRY(child_of(reader, then, child.name()));
    if (!twin || !TRY(is_part_of(reader, child, *twin, depth + 1))) return false;
  }
  return true;
}

Result<std::vector<Candidate>> choose(const RequestContext& command,
                                      const std::vector<Candidate>& all, bool elsewhere) {
  const Result<Entry> now = command.entry();
  if (!now && !now.is(Errc::not_found)) return Failure(now.error());
  const auto itself = std::ranges::find_if(all, [](auto& one) { return one.below.empty(); });
  const std::string& name = now ? now->name() : command.request.below;
  if (itself != all.end() && (elsewhere || !now || !now->is_directory() || itself == all.begin())) {
    if (now && !elsewhere &&
        !(now->is_directory() && TRY(is_part_of(command.engine, *now, itself->entry)))) {
      return fail(Errc::exists, "{} exists; bring the removed one back beside it with --to NEW",
                  printable(name));
    }
    std::vector<Candidate> chosen = {*itself};
    // A directory may have been emptied some time before it was removed.
    const Entry& root = itself->entry;
    if (root.is_directory() && !root.tree.id)
      std::ranges::move(TRY(last_sweep(command, {itself + 1, all.end()}, {})),
                        std::back_inserter(chosen));
    return chosen;
  }
  const auto directory = now && !elsewhere ? std::optional(*now) : std::nullopt;
  std::vector<Candidate> sweep = TRY(last_sweep(command, {all.begin(), itself}, directory));
  if (sweep.empty() && itself != all.end()) return choose(command, {itself, all.end()}, elsewhere);
  if (!sweep.empty()) return sweep;
  return fail(
      Errc::not_found,
      "the trash has nothing of yours from {}; see ckptfs trash, snapshot list and versions",
      printable(name.empty() ? "." : name));
}

// The entry, after the directories above it. Those that have to be made get their permissions, so
// that what was private stays so.
Result<std::vector<Entry>> along_of(const RequestContext& command, const Candidate& one) {
  std::vector<Entry> along = TRY(entries_along(command.engine, {}, one.record.root, one.inner));
  Ancestry ancestry(command.engine);
  // Directories that went before the record was made have left it their permissions.
  const auto gone = static_cast<size_t>(std::ranges::count(one.record.path, '/'));
  along.insert(along.begin(), gone, TRY(live_entry(command.engine, one.record.directory)));
  for (const InodeId above : TRY(ancestry.chain(one.record.directory)))
    along.insert(along.begin(), TRY(live_entry(command.engine, above)));
  return along;
}

Status bring_back(const RequestContext& command, kv::Transaction& records,
                  TreeRestore& tree_restore, InodeId base, const Path& path, const Candidate& one) {
  TRY(tree_restore.put(base, path, TRY(along_of(command, one))));
  const PolicyFields& policy = one.record.removal->policy;
  const auto made = TRY(entry_at(records, TRY(live_entry(records, base)), path_text(path)));
  if (made && one.inner.empty() && policy != PolicyFields())
    save_policy(records, made->inode.id, policy);
  return {};
}

}  // namespace

Status list_removed(const Request& request, const std::function<void(VersionInfo)>& found) {
  const RequestContext command(request);
  TRY(command.sort_removals());
  Ancestry ancestry(command.engine);
  bool any = false;
  TRY(for_each_candidate(command, [&](Candidate one) -> Status {
    VersionRecord& record = one.record;
    const Path holder = TRY(ancestry.path(fs::kRoot, record.directory)).value_or(Path());
    const Path inside = {std::string(fs::kReservedName), std::string(record.folder()),
                         record.listed_name()};
    record.root = std::move(one.entry);
    VersionInfo info = TRY(command.info_of(record, path_text(one.below)));
    info.is_removed = any = true;
    info.location = path_text(joined(joined(holder, inside), one.inner));
    found(std::move(info));
    return {};
  }));
  if (!any) TRY(command.entry());
  return {};
}

Result<Undeleted> undelete(const Request& request, const RestoreOptions& options,
                           const OnDifference& made) {
  const RequestContext command(request);
  TRY(command.sort_removals());
  std::vector<Candidate> all;
  TRY(for_each_candidate(command, [&](Candidate one) {
    all.push_back(std::move(one));
    return Status();
  }));
  std::ranges::sort(all, std::greater(), [](auto& one) { return one.record.time; });
  const std::vector<Candidate> chosen = TRY(choose(command, all, options.to.has_value()));
  const InodeId base = options.to ? options.to->directory : request.directory;
  const Path top = options.to ? Path{options.to->name} : TRY(split_path(request.below));
  std::vector<Difference> changes;
  TRY(command.edit([&](fs::Editor& editor) -> Status {
    kv::Transaction& records = editor.records();
    if (options.to) TRY(command.check_target(records, *options.to));
    TreeRestore tree_restore = command.tree_restore(editor);
    if (options.partial) tree_restore.skip_what_is_unreadable();
    for (const Candidate& one : chosen) {
      const Path path = joined(top, one.below);
      const auto there = TRY(entry_at(records, TRY(live_entry(records, base)), path_text(path)));
      if (there && !one.below.empty()) continue;
      if (there && !TRY(is_part_of(records, *there, one.entry)))
        return fail(Errc::exists, "{} exists again", printable(there->name()));
      TRY(bring_back(command, records, tree_restore, base, path, one));
      // What is live again is no longer trash.
      if (one.inner.empty() && !options.partial) TRY(drop_removal(records, one.record));
    }
    changes = tree_restore.changes();
    return {};
  }));
  for (const Difference& change : changes) made(change);
  const auto is_trash = [](const Candidate& one) {
    return one.record.table != kv::Table::superseded;
  };
  return Undeleted{chosen[0].record.time,
                   static_cast<uint64_t>(std::ranges::count_if(all, is_trash) -
                                         std::ranges::count_if(chosen, is_trash)),
                   std::ranges::any_of(chosen, [](auto& one) { return one.entry.tree.has_gaps; })};
}

}  // namespace ckptfs::history
