#include "retention.h"

#include <algorithm>

#include "ckptfs/base/background_task.h"
#include "ckptfs/history/ancestry.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr uint64_t kLongestSparingSeconds = 600;

constexpr uint64_t kSetAsideSeconds = 7 * 86400;

// Every kind of record but snapshots.
constexpr std::array kExpiring = {Table::version, Table::interrupted, Table::set_aside};

// How many seconds a record is kept. `newer` counts the directory's later records in that table.
uint64_t lifetime(Table table, const Policy& policy, size_t newer) {
  if (table == Table::set_aside) return kSetAsideSeconds;
  if (newer < policy.keep_last) return policy.max_age;
  return newer < Policy::kMaxKeptForAge ? std::min(policy.keep_within, policy.max_age) : 0;
}

}  // namespace

// Takes the needed versions out of `expired`, and says whether there were any.
Result<bool> Expiry::spare_needed(InodeId directory, std::vector<VersionRecord>& expired,
                                  bool space_is_short) {
  const auto matters = [&](const VersionRecord& record) {
    return record.directory == directory && record.table == Table::version &&
           record.root.tree.tensor_files > 0;
  };
  if (std::none_of(expired.begin(), expired.end(), matters)) return false;
  const auto spared = TRY(listener_.needed_versions(directory, space_is_short));
  return std::erase_if(expired, [&](const VersionRecord& record) {
           return matters(record) && spared.contains(record.number);
         }) > 0;
}

Result<std::vector<VersionRecord>> Expiry::expire(InodeId directory, const Policy& policy, bool all,
                                                  bool dry_run) {
  const Timestamp now = clock_();
  const Head seen = TRY(load_head(engine_, directory));
  std::vector<VersionRecord> expired;
  uint64_t next = UINT64_MAX;
  for (Table table : kExpiring) {
    std::vector<VersionRecord> record = TRY(list_records(engine_, table, directory));
    for (size_t i = 0; i < record.size(); ++i) {
      const uint64_t seconds = all ? 0 : lifetime(table, policy, record.size() - 1 - i);
      if (seconds > 0 && seconds_between(record[i].time, now) < static_cast<double>(seconds)) {
        next = std::min(next, record[i].time.seconds + seconds + 1);
      } else {
        expired.push_back(std::move(record[i]));
      }
    }
  }
  // Recheck a spared version less often as it ages, since most saves end soon.
  double age = kLongestSparingSeconds;
  for (const VersionRecord& record : expired)
    age = std::min(age, seconds_between(record.time, now));
  if (!all && TRY(spare_needed(directory, expired, false))) {
    next = std::min(next, now.seconds + static_cast<uint64_t>(std::max(age, 0.0)) + 1);
  }
  if (dry_run || (expired.empty() && seen.expires_at == 0)) return expired;
  TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
    for (const VersionRecord& record : expired) TRY(drop_record(transaction, record));
    Head head = TRY(load_head(transaction, directory));
    // If more was added meanwhile, expiry is due again at once.
    if (head.last_version != seen.last_version || head.last_interrupted != seen.last_interrupted)
      return {};
    set_expiry(transaction, directory, head, next == UINT64_MAX ? 0 : next);
    save_head(transaction, directory, head);
    return {};
  }));
  return expired;
}

Result<std::chrono::milliseconds> Expiry::expire_due() {
  Ancestry ancestry(engine_);
  const auto now = static_cast<uint64_t>(clock_().seconds);
  for (const auto& [time, directory] : TRY(next_expiries(engine_, 4096))) {
    if (time > now) break;
    // A removed directory has no policy, and nothing left to protect.
    const bool removed = !TRY(ancestry.is_live(directory));
    TRY(expire(directory, TRY(ancestry.policy(directory)), removed, false));
  }
  const auto next = TRY(next_expiries(engine_, 1));
  if (next.empty()) return kNever;
  // Wake at least hourly: the wall clock may jump, or the machine sleep.
  return std::chrono::milliseconds(
      1000 * std::min<uint64_t>(next[0].first - std::min(next[0].first, now), 3600));
}

Result<bool> Expiry::evict_oldest(std::initializer_list<Table> tables) {
  constexpr size_t kMaxCandidates = 4096;
  std::multimap<Timestamp, VersionRecord> oldest;
  size_t total = 0;
  for (Table table : tables) {
    TRY(for_each_record(engine_, table, [&](VersionRecord record) -> Status {
      ++total;
      const Timestamp time = record.time;
      oldest.emplace(time, std::move(record));
      if (oldest.size() > kMaxCandidates) oldest.erase(std::prev(oldest.end()));
      return {};
    }));
  }
  // Evict a sixteenth at a time. Records made at the same moment go together, since they share
  // their bytes.
  for (auto next = oldest.begin(); next != oldest.end();) {
    std::vector<VersionRecord> expired;
    std::set<InodeId> directories;
    for (; next != oldest.end() &&
           (expired.size() <= total / 16 || next->first == expired.back().time);
         ++next) {
      directories.insert(next->second.directory);
      expired.push_back(next->second);
    }
    for (InodeId directory : directories) TRY(spare_needed(directory, expired, true));
    if (expired.empty()) continue;
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      for (const VersionRecord& record : expired) TRY(drop_record(transaction, record));
      return {};
    }));
    return true;
  }
  return false;
}

Status drop_all_but_snapshots(kv::Transaction& transaction, InodeId directory) {
  for (Table table : kExpiring) {
    for (const VersionRecord& record : TRY(list_records(transaction, table, directory))) {
      TRY(drop_record(transaction, record));
    }
  }
  save_policy(transaction, directory, {});
  return remove_head(transaction, directory);
}

}  // namespace ckptfs::history
