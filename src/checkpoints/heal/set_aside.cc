#include "set_aside.h"

#include <algorithm>

#include "ckptfs/base/units.h"
#include "ckptfs/checkpoints/file_policy.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/history/notes.h"
#include "ckptfs/kv/id_allocator.h"

namespace ckptfs::checkpoints {
namespace {

using history::Entry;
using history::Path;
using Paths = std::vector<std::span<const std::string>>;

// Bounds recursion: a transaction with stale reads may see a directory inside itself.
Status check_depth(size_t depth) {
  if (depth <= fs::kMaxDepth + 1) return {};
  return fail(Errc::name_too_long, "the tree is more than {} directories deep", fs::kMaxDepth);
}

// A recorded copy of a live entry, with only these paths below it. An empty path stands for all.
Result<Entry> copy_of(kv::Transaction& transaction, Entry entry, const Paths& paths,
                      size_t depth = 0) {
  TRY(check_depth(depth));
  std::map<std::string, Paths> inner;
  if (std::ranges::any_of(paths, [](auto path) { return path.empty(); }) && entry.is_directory()) {
    for (const Entry& child : TRY(history::children_of(transaction, entry)))
      inner[child.name()].emplace_back();
  }
  for (const auto path : paths) {
    if (!path.empty()) inner[path.front()].push_back(path.subspan(1));
  }
  std::vector<history::TreeChange> changes;
  for (const auto& [name, below] : inner) {
    if (std::optional<Entry> child = TRY(history::child_of(transaction, entry, name)))
      changes.push_back({name, TRY(copy_of(transaction, std::move(*child), below, depth + 1))});
  }
  entry.tree = TRY(history::changed_tree(transaction, {}, std::move(changes), file_policy()));
  entry.live = false;
  return entry;
}

Result<uint64_t> fingerprint_of(kv::Reader& reader, const Entry& entry, size_t depth = 0) {
  TRY(check_depth(depth));
  WireWriter all;
  all.varint(entry.inode.mode & S_IFMT)
      .varint(entry.inode.content.value)
      .text(entry.inode.symlink_target);
  for (const Entry& child :
       entry.is_directory() ? TRY(history::children_of(reader, entry)) : std::vector<Entry>())
    all.text(child.name()).fixed64(TRY(fingerprint_of(reader, child, depth + 1)));
  return fast_hash(bytes_of(all.take()));
}

// A fingerprint of what is at `path`. Empty if nothing is.
Result<std::string> state_at(kv::Reader& reader, InodeId directory, const std::string& path) {
  const auto entry =
      TRY(history::entry_at(reader, TRY(history::live_entry(reader, directory)), path));
  return entry ? WireWriter().fixed64(TRY(fingerprint_of(reader, *entry))).take() : "";
}

}  // namespace

Result<uint64_t> new_healing_number(kv::Transaction& transaction) {
  return kv::IdAllocator::skip(transaction, "healing", 1);
}

Status set_aside(kv::Transaction& transaction, InodeId directory, uint64_t number,
                 const std::set<std::string>& paths) {
  std::vector<Path> split;
  split.reserve(paths.size());
  for (const std::string& path : paths) split.push_back(TRY(history::split_path(path)));
  const Entry live = TRY(history::live_entry(transaction, directory));
  return history::add_record(
      transaction, {.table = kv::Table::set_aside,
                    .directory = directory,
                    .number = number,
                    .time = wall_time(),
                    .reason = history::Reason::heal,
                    .root = TRY(copy_of(transaction, live, Paths(split.begin(), split.end())))});
}

Status note_outcome(kv::Transaction& transaction, InodeId directory, uint64_t number,
                    const std::set<std::string>& paths) {
  for (const std::string& path : paths)
    history::save_note(transaction, {kv::Table::set_aside, directory, number, path,
                                     TRY(state_at(transaction, directory, path))});
  return {};
}

Status bring_back(kv::Transaction& transaction, history::TreeRestore& tree_restore,
                  const history::Access& access, const history::VersionRecord& record,
                  const std::string& shown) {
  if (record.root.tree.has_gaps)
    return fail(Errc::not_found, "some of what healing {} took out has been purged", record.number);
  const std::vector<history::Note> notes = TRY(history::notes_on(transaction, record));
  for (const history::Note& note : notes) {
    if (TRY(state_at(transaction, record.directory, note.name)) == note.value) continue;
    return fail(Errc::exists, "{} has changed since; what was taken out is in {}/healed/{}",
                printable(history::join_path(shown, note.name)),
                printable(history::join_path(shown, fs::kReservedName)), record.number);
  }
  for (const history::Note& note : notes) {
    const Path path = TRY(history::split_path(note.name));
    if (TRY(history::entry_at(transaction, record.root, note.name))) {
      TRY(tree_restore.put(record.directory, path,
                           TRY(history::entries_along(transaction, access, record.root, path))));
    } else {
      TRY(tree_restore.put(record.directory, path, nullptr));
    }
  }
  return {};
}

}  // namespace ckptfs::checkpoints
