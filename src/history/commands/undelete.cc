// The commands that list what was removed, and bring it back.
#include <algorithm>

#include "ckptfs/base/units.h"
#include "ckptfs/history/request_context.h"
#include "history/retention/removals.h"

namespace ckptfs::history {
namespace {

// A removal that has the request's path, or lies below it.
struct Candidate {
  VersionRecord record;
  Path inner;  // From the record's root to the request's path.
  Path below;  // From the request's path to the record's root.
  TreePin pin;
};

// Newest first.
Result<std::vector<Candidate>> candidates_of(const RequestContext& command) {
  const Path wanted = TRY(command.path_from_root());
  std::vector<Candidate> found;
  for (const kv::Table table : kRemovalTables) {
    TRY(command.for_each_around(table, [&](const Path& path, VersionRecord record) -> Status {
      if (record.removal->fleeting || record.removal->unassembled) return {};
      Candidate one{std::move(record), rest_of(wanted, path.size()), rest_of(path, wanted.size())};
      if (!one.inner.empty()) {
        one.pin = TRY(command.pins.pin(one.record));
        if (!one.pin || !TRY(entry_at(command.engine, one.record.root, path_text(one.inner))))
          return {};
      }
      found.push_back(std::move(one));
      return command.request.progress.keep_going();
    }));
  }
  std::ranges::sort(found, std::greater(), [](auto& one) { return one.record.time; });
  return found;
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

Result<std::vector<Candidate>> choose(const RequestContext& command,
                                      const std::vector<Candidate>& all, bool elsewhere) {
  const Result<Entry> now = command.entry();
  if (!now && !now.is(Errc::not_found)) return Failure(now.error());
  const auto itself = std::ranges::find_if(all, [](auto& one) { return one.below.empty(); });
  const std::string& name = now ? now->name() : command.request.below;
  if (itself != all.end() && (!now || !now->is_directory() || itself == all.begin())) {
    if (now && !elsewhere) {
      return fail(Errc::exists, "{} exists; bring the removed one back beside it with --to NEW",
                  printable(name));
    }
    std::vector<Candidate> chosen = {*itself};
    // A directory may have been emptied some time before it was removed.
    const Entry& root = itself->record.root;
    if (root.is_directory() && !root.tree.id)
      std::ranges::move(TRY(last_sweep(command, {itself + 1, all.end()}, {})),
                        std::back_inserter(chosen));
    return chosen;
  }
  const auto directory = now && !elsewhere ? std::optional(*now) : std::nullopt;
  std::vector<Candidate> sweep = TRY(last_sweep(command, {all.begin(), itself}, directory));
  if (sweep.empty() && itself != all.end()) return choose(command, {itself, all.end()}, elsewhere);
  if (!sweep.empty()) return sweep;
  return fail(Errc::not_found, "the trash has nothing of yours from {}; see ckptfs trash",
              printable(name.empty() ? "." : name));
}

}  // namespace

Status list_removed(const Request& request, const std::function<void(VersionInfo)>& found) {
  const RequestContext command(request);
  TRY(command.sort_removals());
  const Path wanted = TRY(command.path_from_root());
  Ancestry ancestry(command.engine);
  bool any = false;
  for (const kv::Table table : kRemovalTables) {
    TRY(command.for_each_around(table, [&](const Path& path, VersionRecord record) -> Status {
      if (record.removal->fleeting) return {};
      const std::string inner = path_text(rest_of(wanted, path.size()));
      const Path holder = TRY(ancestry.path(fs::kRoot, record.directory)).value_or(Path());
      const std::string location = join_path(
          path_text(holder),
          fmt::format("{}/{}/{}", fs::kReservedName, record.folder(), record.listed_name()));
      const TreePin pin = TRY(command.pins.pin(record));
      const auto entry = pin ? TRY(entry_at(command.engine, record.root, inner)) : std::nullopt;
      if (!entry || !TRY(command.access.may_see(command.engine, *entry))) return {};
      record.root = *entry;
      VersionInfo info = TRY(command.info_of(record, path_text(rest_of(path, wanted.size()))));
      info.is_removed = true;
      info.location = join_path(location, inner);
      found(std::move(info));
      any = true;
      return request.progress.keep_going();
    }));
  }
  if (!any) TRY(command.entry());
  return {};
}

Result<Undeleted> undelete(const Request& request, const RestoreOptions& options,
                           const OnDifference& made) {
  const RequestContext command(request);
  TRY(command.sort_removals());
  const std::vector<Candidate> all = TRY(candidates_of(command));
  std::vector<Candidate> chosen = TRY(choose(command, all, options.to.has_value()));
  for (Candidate& one : chosen) {
    one.pin = TRY(command.pins.pin(one.record));
    if (!one.pin) return fail(Errc::busy, "the trash changed meanwhile; try again");
  }
  const InodeId base = options.to ? options.to->directory : request.directory;
  const Path top = options.to ? Path{options.to->name} : TRY(split_path(request.below));
  std::vector<Difference> changes;
  TRY(command.edit([&](fs::Editor& editor) -> Status {
    kv::Transaction& records = editor.records();
    if (options.to) TRY(command.check_target(records, *options.to));
    TreeRestore tree_restore = command.tree_restore(editor);
    if (options.partial) tree_restore.skip_what_is_unreadable();
    for (const Candidate& one : chosen) {
      Path path = top;
      path.insert(path.end(), one.below.begin(), one.below.end());
      if (TRY(entry_at(records, TRY(live_entry(records, base)), path_text(path)))) {
        if (!one.below.empty()) continue;
        return fail(Errc::exists, "{} exists again", printable(path_text(path)));
      }
      TRY(tree_restore.put(
          base, path, TRY(entries_along(records, command.access, one.record.root, one.inner))));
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
                                         std::ranges::count_if(chosen, is_trash))};
}

}  // namespace ckptfs::history
