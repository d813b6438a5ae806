#include "retention.h"

#include <algorithm>

#include "ckptfs/history/nodes.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr uint64_t kProtectedReviewInterval = 600;

constexpr uint64_t kSetAsideSeconds = 7 * 86400;

// All that is kept but snapshots.
constexpr std::array kExpiring = {Table::version, Table::interrupted, Table::set_aside};

// `newer` is how many of its kind came after it.
uint64_t lifetime(Table table, const Policy& policy, size_t newer) {
  if (table == Table::set_aside) return kSetAsideSeconds;
  if (newer < policy.keep_last) return policy.max_age;
  return newer < Policy::kMaxKeptForAge ? std::min(policy.keep_within, policy.max_age) : 0;
}

// Takes the needed versions out of `doomed`, and says whether there were any.
Result<bool> spare_protected(Parts& parts, InodeId directory, std::vector<Kept>& doomed,
                             bool space_is_short) {
  const auto matters = [&](const Kept& kept) {
    return kept.directory == directory && kept.table == Table::version &&
           kept.root.tree.tensor_files > 0;
  };
  if (!parts.settings.needed_versions || std::none_of(doomed.begin(), doomed.end(), matters))
    return false;
  const auto spared = TRY(parts.settings.needed_versions(parts, directory, space_is_short));
  return std::erase_if(doomed, [&](const Kept& kept) {
           return matters(kept) && spared.contains(kept.number);
         }) > 0;
}

}  // namespace

Result<std::vector<Kept>> review(Parts& parts, InodeId directory, const Policy& policy, bool all,
                                 bool dry_run) {
  const Timestamp now = parts.settings.clock();
  const Head seen = TRY(load_head(parts.engine, directory));
  std::vector<Kept> doomed;
  uint64_t next = UINT64_MAX;
  for (Table table : kExpiring) {
    std::vector<Kept> kept = TRY(list_kept(parts.engine, table, directory));
    for (size_t i = 0; i < kept.size(); ++i) {
      const uint64_t seconds = all ? 0 : lifetime(table, policy, kept.size() - 1 - i);
      if (seconds > 0 && seconds_between(kept[i].time, now) < static_cast<double>(seconds)) {
        next = std::min(next, kept[i].time.seconds + seconds + 1);
      } else {
        doomed.push_back(std::move(kept[i]));
      }
    }
  }
  // A version that is spared is looked at ever more seldom, since most saves end soon.
  double age = kProtectedReviewInterval;
  for (const Kept& kept : doomed) age = std::min(age, seconds_between(kept.time, now));
  if (!all && TRY(spare_protected(parts, directory, doomed, false))) {
    next = std::min(next, now.seconds + static_cast<uint64_t>(std::max(age, 0.0)) + 1);
  }
  if (dry_run || (doomed.empty() && seen.review_at == 0)) return doomed;
  TRY(parts.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const Kept& kept : doomed) TRY(drop_kept(transaction, kept));
    Head head = TRY(load_head(transaction, directory));
    // If more was added meanwhile, a review is due at once.
    if (head.last_version != seen.last_version || head.last_interrupted != seen.last_interrupted)
      return {};
    set_review(transaction, directory, head, next == UINT64_MAX ? 0 : next);
    save_head(transaction, directory, head);
    return {};
  }));
  return doomed;
}

Result<bool> evict_oldest(Parts& parts, std::initializer_list<Table> tables) {
  constexpr size_t kMaxCandidates = 4096;
  std::multimap<Timestamp, Kept> oldest;
  size_t total = 0;
  for (Table table : tables) {
    TRY(for_each_kept(parts.engine, table, [&](Kept kept) -> Status {
      ++total;
      const Timestamp time = kept.time;
      oldest.emplace(time, std::move(kept));
      if (oldest.size() > kMaxCandidates) oldest.erase(std::prev(oldest.end()));
      return {};
    }));
  }
  // A sixteenth at a time, and together all that were cut at one moment, since they share their
  // bytes.
  for (auto next = oldest.begin(); next != oldest.end();) {
    std::vector<Kept> doomed;
    std::set<InodeId> directories;
    for (;
         next != oldest.end() && (doomed.size() <= total / 16 || next->first == doomed.back().time);
         ++next) {
      directories.insert(next->second.directory);
      doomed.push_back(next->second);
    }
    for (InodeId directory : directories) TRY(spare_protected(parts, directory, doomed, true));
    if (doomed.empty()) continue;
    TRY(parts.engine.transact([&](kv::Transaction& transaction) -> Status {
      for (const Kept& kept : doomed) TRY(drop_kept(transaction, kept));
      return {};
    }));
    return true;
  }
  return false;
}

Status drop_all_but_snapshots(kv::Transaction& transaction, InodeId directory) {
  for (Table table : kExpiring) {
    for (const Kept& kept : TRY(list_kept(transaction, table, directory))) {
      TRY(drop_kept(transaction, kept));
    }
  }
  save_policy(transaction, directory, {});
  return remove_head(transaction, directory);
}

Result<bool> free_unused_trees(Parts& parts, const Cancellation& cancellation) {
  if (!TRY(has_unused_nodes(parts.engine))) return true;
  if (TRY(parts.coordinator.gather_pins(cancellation)).has(Table::tree, TreeId())) return false;
  bool more = true;
  bool held_up = false;
  while (more && !held_up) {
    TRY(parts.engine.transact([&](kv::Transaction& transaction) -> Status {
      // Checked in the transaction: a reader that starts later cannot find what is unused by now.
      held_up = parts.readers > 0;
      if (!held_up) more = TRY(free_some_nodes(transaction));
      return {};
    }));
  }
  return !held_up;
}

}  // namespace ckptfs::history
