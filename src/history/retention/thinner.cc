#include "history/retention/thinner.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "ckptfs/fs/changes.h"
#include "ckptfs/history/notes.h"
#include "ckptfs/history/versioner.h"

namespace ckptfs::history {
namespace {

using kv::Table;
using Verdict = TreeSearch::Verdict;

// A removed directory with more files than this is searched only for what was removed from it.
constexpr uint64_t kMostFilesOfStaging = 4096;
// A save is recorded in the directory that holds it, which is at most this far above its files.
constexpr size_t kLevelsOfASave = 6;

// The states of files and directories that are to go.
class Targets {
 public:
  void add(const fs::Inode& inode) { by_inode_.emplace(inode.id, inode); }
  void search_all_removed_directories() { searches_all_ = true; }

  Result<Verdict> test(kv::Reader& reader, const Entry& entry) const {
    const fs::Inode& inode = entry.inode;
    const auto [first, last] = by_inode_.equal_range(inode.id);
    // A version may have caught the same file while it was still being written.
    const bool wanted = std::any_of(first, last, [&](const auto& target) {
      const fs::Inode& whole = target.second;
      return whole.content == inode.content ||
             (whole.origin.begun == inode.origin.begun && whole.size > inode.size);
    });
    if (wanted && !TRY(is_alive(reader, entry))) return Verdict::take;
    const bool enters =
        searches_all_ || entry.tree.files <= kMostFilesOfStaging || TRY(is_alive(reader, entry));
    return entry.is_directory() && enters ? Verdict::enter : Verdict::pass;
  }

 private:
  std::unordered_multimap<InodeId, fs::Inode> by_inode_;
  bool searches_all_ = false;
};

bool is_tighter(const Policy& own, const Policy& above) {
  return own.keep_last < above.keep_last || own.keep_within < above.keep_within ||
         own.max_age < above.max_age;
}

}  // namespace

Status thin_record(kv::Transaction& transaction, const VersionRecord& record,
                   const std::vector<Found>& found, Gap gap, const FilePolicy& files) {
  const std::optional<VersionRecord> old = TRY(reload(transaction, record));
  if (!old) return {};
  VersionRecord thinned = *old;
  thinned.root.tree = TRY(with_gaps(transaction, old->root.tree, found, gap, files));
  if (thinned.root.tree.id == old->root.tree.id) return {};

  TRY(replace_record(transaction, *old, thinned));
  const bool empty = TRY(list_in(transaction, thinned.root.tree, 0, 1)).empty();
  return empty && record.table == Table::version ? drop_record(transaction, thinned) : Status();
}

Status Thinner::thin(const VersionRecord& version, const std::vector<Found>& found) {
  if (found.empty()) return {};
  return engine_.transact([&](kv::Transaction& transaction) {
    return thin_record(transaction, version, found, Gap::expired, files_);
  });
}

// The head of a busy directory still has what was removed since it last settled, and would pass
// that on to new versions. Afterwards a search may skip whatever a head has.
Status Thinner::thin_heads(TreeSearch& search, Ancestry& ancestry) {
  std::map<std::pair<size_t, InodeId>, std::set<std::string>, std::greater<>> stale;
  for (const auto& changed : TRY(fs::changed_directories(engine_, kMaxChangedDirectories))) {
    if (!TRY(ancestry.is_live(changed.id))) continue;
    auto& names = stale[{TRY(ancestry.depth(changed.id)), changed.id}];
    if (!is_large(TRY(load_head(engine_, changed.id)).tree)) continue;
    for (std::string& name : TRY(fs::changed_names(engine_, changed)))
      names.insert(std::move(name));
  }
  for (const auto& [key, names] : stale) {
    const InodeId directory = key.second;
    const Tree tree = TRY(load_head(engine_, directory)).tree;
    const TreePin pin = pins_.pin(tree.id);
    std::vector<Found> found;
    for (const std::string& name : names) {
      const auto look = [&, &name = name]() -> Status {
        if (const std::optional<Entry> entry = TRY(find_in(engine_, tree, name)))
          std::ranges::move(TRY(search.from(*entry)), std::back_inserter(found));
        return {};
      };
      // A head that has been freed meanwhile was replaced by one that is up to date.
      if (const Status looked = look(); !looked.is(Errc::not_found)) TRY(looked);
    }
    if (const InodeId parent = TRY(ancestry.parent(directory))) {
      const Path name = TRY(ancestry.path(parent, directory)).value_or(Path());
      stale[{key.first - 1, parent}].insert(name.begin(), name.end());  // Comes later in the map.
    }
    if (found.empty()) continue;
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      Head head = TRY(load_head(transaction, directory));
      const Tree old = head.tree;
      head.tree = TRY(with_gaps(transaction, old, found, Gap::expired, files_));
      if (head.tree.id == old.id) return {};

      save_head(transaction, directory, head);
      TRY(retain(transaction, head.tree));
      return release(transaction, old);
    }));
  }
  return {};
}

Result<bool> Thinner::take_out(std::span<const VersionRecord> records) {
  std::map<InodeId, uint64_t> bytes;
  for (const VersionRecord& record : records)
    bytes[record.directory] += totals_of(record.root, files_).bytes;
  Targets targets;
  bool only_large = true;
  FileWalk walk(engine_, /*only_large=*/true);
  std::vector<InodeId> directories;
  for (const VersionRecord& record : records) {
    if (bytes[record.directory] < kLargeBytes) continue;
    directories.push_back(record.directory);
    if (record.path != record.root.name()) targets.search_all_removed_directories();
    targets.add(record.root.inode);
    only_large = only_large && is_large(totals_of(record.root, files_));
    TRY(walk.over(record.root, [&](const Entry& file) {
      if (is_large(totals_of(file, files_))) targets.add(file.inode);
      return Status();
    }));
  }
  if (directories.empty()) return false;

  Ancestry ancestry(engine_);
  const auto test = [&](const Entry& entry) { return targets.test(engine_, entry); };
  const TreeSearch::Scope scope{.skips_heads = true, .only_large = only_large};
  TreeSearch in_heads(engine_, scope, test);
  TRY(thin_heads(in_heads, ancestry));
  TreeSearch search(engine_, scope, test);
  bool any = false;
  for (std::set<InodeId> done; !directories.empty();) {
    const InodeId directory = directories.back();
    directories.pop_back();
    if (!directory || !done.insert(directory).second) continue;
    directories.push_back(TRY(ancestry.parent(directory)));
    for (VersionRecord& version : TRY(list_records(engine_, Table::version, directory))) {
      const TreePin pin = is_large(version.root.tree) ? TRY(pins_.pin(version)) : TreePin();
      if (!pin) continue;
      const std::vector<Found> found = TRY(search.below(version.root));
      // It may have lain elsewhere before, and that directory has versions too.
      for (const Found& one : found) directories.push_back(one.entry.inode.place.directory);
      TRY(thin(version, found));
      any = any || !found.empty();
    }
  }
  return any;
}

Status Thinner::take_out_above(InodeId directory, Timestamp from, Timestamp to) {
  Ancestry ancestry(engine_);
  const Policy own = TRY(ancestry.policy(directory));
  TreeSearch search(engine_, {.skips_heads = true}, [&](const Entry& entry) -> Result<Verdict> {
    return TRY(is_alive(engine_, entry)) ? Verdict::enter : Verdict::take;
  });
  for (const InodeId above : TRY(ancestry.chain(directory))) {
    if (!is_tighter(own, TRY(ancestry.policy(above)))) continue;
    const Path path = TRY(ancestry.path(above, directory)).value_or(Path());
    for (VersionRecord& version : TRY(list_records(engine_, Table::version, above))) {
      // A version with a note may hold a last complete save.
      if (version.time < from || version.time >= to || !TRY(notes_on(engine_, version)).empty())
        continue;
      const TreePin pin = TRY(pins_.pin(version));
      const auto entry = pin ? TRY(entry_at(engine_, version.root, path_text(path))) : std::nullopt;
      if (!entry || entry->inode.id != directory) continue;
      std::vector<Found> found = TRY(search.below(*entry));
      for (Found& one : found) one.path.insert(one.path.begin(), path.begin(), path.end());
      TRY(thin(version, found));
    }
  }
  return {};
}

Result<Needed> Thinner::needed_in(InodeId directory, bool space_is_short) {
  Ancestry ancestry(engine_);
  Needed needed = TRY(listener_.needed_in(directory, space_is_short));
  InodeId holder = TRY(ancestry.parent(directory));
  for (size_t level = 0; holder && level < kLevelsOfASave;
       ++level, holder = TRY(ancestry.parent(holder))) {
    if (!TRY(notes_in(engine_, Table::version, holder)).empty())
      needed.entries.merge(TRY(listener_.needed_in(holder, space_is_short)).entries);
  }
  return needed;
}

}  // namespace ckptfs::history
