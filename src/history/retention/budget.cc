#include "history/retention/budget.h"

#include <algorithm>
#include <map>

#include "ckptfs/fs/depth.h"
#include "ckptfs/store/inspector.h"
#include "history/retention/removals.h"

namespace ckptfs::history {
namespace {

constexpr uint64_t kNewestSeconds = 86400;
// The rest is left for metadata, and for packs that are not worth rewriting yet.
constexpr double kShareOfPlain = 0.9;
constexpr size_t kMaxRememberedNodes = 1 << 17;

std::string series_of(const VersionRecord& record) {
  const std::string& series = record.removal->series;
  return series.starts_with('/') ? series
                                 : record.path.substr(0, record.path.rfind('/') + 1) + series;
}

}  // namespace

// The superseded saves that only the budget keeps, oldest first.
Result<std::vector<VersionRecord>> Budget::extras(bool on_request) {
  kv::Engine& engine = backing_.engine;
  std::vector<VersionRecord> all, found;
  TRY(for_each_record(engine, kv::Table::superseded, [&](VersionRecord record) {
    all.push_back(std::move(record));
    return Status();
  }));
  // By when they were saved, since a job may remove several at once in any order.
  std::ranges::sort(all, std::greater(), [](const VersionRecord& record) {
    return std::pair(record.root.inode.origin.begun, record.time);
  });
  Ancestry ancestry(engine);
  std::set<std::pair<InodeId, std::string>> seen;
  std::map<InodeId, UserRetention> users;
  for (VersionRecord& record : all) {
    const InodeId directory = record.directory;
    if (!TRY(ancestry.is_live(directory))) continue;
    const std::string series = series_of(record);
    // A record has moved up to the parent already if its own directory has gone.
    const bool has_moved = record.path != record.root.name();
    const InodeId scope =
        series.starts_with('/') && !has_moved ? TRY(ancestry.parent(directory)) : directory;
    if (record.removal->whole && seen.emplace(scope, series).second &&
        !clock_.has_lived(record.time, kNewestSeconds, on_request))
      continue;
    if (!users.contains(directory))
      users[directory] = TRY(UserRetention::of(engine, directory, TRY(ancestry.policy(directory))));
    if (users[directory].keeps_until(record, clock_) <= clock_.seconds())
      found.push_back(std::move(record));
  }
  std::ranges::reverse(found);
  return found;
}

// A tree's totals count holes, and a file once for each of its names.
Result<uint64_t> Budget::plain_bytes(const Tree& tree, size_t depth) {
  if (tree.bytes < kLargeBytes || depth > 2 * fs::kMaxDepth) return tree.bytes;
  if (const auto known = plain_bytes_.find(tree.id); known != plain_bytes_.end())
    return known->second;
  const Node node = TRY(load_node(backing_.engine, tree));
  uint64_t bytes = 0;
  for (const Tree& child : node.children) bytes += TRY(plain_bytes(child, depth + 1));
  for (const Entry& entry : node.entries) {
    bytes += TRY(plain_bytes(entry.tree, depth + 1)) +
             entry.inode.data_bytes / std::max<uint64_t>(entry.inode.names, 1);
  }
  if (plain_bytes_.size() >= kMaxRememberedNodes) plain_bytes_.clear();
  return plain_bytes_[tree.id] = bytes;
}

Result<uint64_t> Budget::excess_bytes() {
  while (true) {
    const Tree live = TRY(load_head(backing_.engine, fs::kRoot)).tree;
    const TreePin pin = pins_.pin(live.id);
    if (TRY(load_head(backing_.engine, fs::kRoot)).tree.id != live.id) continue;
    const auto allowed =
        static_cast<uint64_t>(kShareOfPlain * static_cast<double>(TRY(plain_bytes(live, 0))));
    const uint64_t used = TRY(backing_.store.used_bytes());
    return used - std::min(used, allowed);
  }
}

Result<bool> Budget::enforce(bool on_request, Progress& progress) {
  Lock lock(mutex_);
  std::vector<VersionRecord> candidates = TRY(extras(on_request));
  if (candidates.empty() || TRY(excess_bytes()) == 0) return false;
  // Garbage may be all that is too much.
  TRY(pins_.free_unused(progress));
  TRY(backing_.engine.sync());
  TRY(backing_.store.collect_routinely(progress));
  const uint64_t excess = TRY(excess_bytes());

  const std::unique_ptr<store::Inspector> inspector = backing_.store.inspector();
  FileWalk walk(backing_.engine, /*only_large=*/true);
  std::map<InodeId, Needed> needed;
  std::vector<VersionRecord> dropped;
  uint64_t freed = 0;
  for (VersionRecord& record : candidates) {
    // The files of one save go together.
    const bool with_the_last = !dropped.empty() && dropped.back().directory == record.directory &&
                               series_of(dropped.back()) != series_of(record) &&
                               is_one_sweep(dropped.back().time, record.time, /*patiently=*/false);
    if (freed >= excess && !with_the_last) break;
    if (!needed.contains(record.directory))
      needed[record.directory] = TRY(thinner_.needed_in(record.directory, false));
    if (needed[record.directory].has(record.root.inode)) continue;
    TRY(walk.over(record.root, [&](const Entry& file) {
      freed += inspector->bytes_freed_by(file.inode.content).value_or(file.inode.data_bytes);
      return progress.keep_going();
    }));
    dropped.push_back(std::move(record));
  }
  TRY(trash_.drop(dropped));
  return !dropped.empty();
}

}  // namespace ckptfs::history
