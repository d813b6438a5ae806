#include "history/retention/expiry.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "ckptfs/base/background_task.h"
#include "history/retention/removals.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr double kLongestSparingSeconds = 600;
constexpr uint64_t kSetAsideSeconds = 7 * 86400;
constexpr size_t kMaxSupersededOfASeries = 100;
constexpr size_t kMaxVersionsForRemovals = 100;
// Trash is in the order of its age, so a routine pass reads only this much of a directory's.
constexpr size_t kTrashPerPass = 1024;

constexpr std::array kVersionsAndTheLike = {Table::version, Table::interrupted, Table::set_aside};

// How many seconds a record is kept. `newer` counts the directory's later records in that table.
uint64_t lifetime(Table table, const Policy& policy, size_t newer) {
  if (table == Table::set_aside) return kSetAsideSeconds;
  if (newer < policy.keep_last) return policy.max_age;
  const uint64_t most = policy.keep_within_is_set ? Policy::kMaxKeepLast : Policy::kMaxKeptForAge;
  return newer < most ? std::min(policy.keep_within, policy.max_age) : 0;
}

}  // namespace

// One expiry of one directory.
struct Expiry::Pass {
  InodeId directory;
  const Policy& policy;
  Occasion occasion;
  Clock& clock;
  uint64_t next = UINT64_MAX;           // When the next pass is due.
  std::vector<VersionRecord> removals;  // This and the next: those that have expired.
  std::vector<VersionRecord> versions;
  Timestamp oldest_kept{INT64_MAX};  // Of the versions.

  // Whether something is kept until that second. If so, the next pass is due by then.
  bool lasts_until(uint64_t end) {
    if (occasion == Occasion::clearing || clock.seconds() >= end) return false;
    next = std::min(next, end);
    return true;
  }
  bool lasts(Timestamp made, uint64_t seconds) {
    return lasts_until(clock.end_of(made, seconds, occasion != Occasion::routine));
  }
  // Rechecks a needed record less often as it ages, since most saves end soon.
  void spare(const VersionRecord& record) {
    const double age = seconds_between(record.time, clock.now());
    lasts_until(clock.seconds() +
                static_cast<uint64_t>(std::clamp(age, 0.0, kLongestSparingSeconds)) + 1);
  }
};

Status Expiry::expire_removals(Pass& pass) {
  const Policy& policy = pass.policy;
  const uint64_t max_age = policy.keeps_nothing() ? 0 : policy.max_age;
  for (const Table table : kRemovalTables) {
    const bool paged = table == Table::trash && pass.occasion == Occasion::routine;
    auto records =
        TRY(scan_records(engine_, table, pass.directory, paged ? kTrashPerPass : SIZE_MAX));
    const bool superseded = table == Table::superseded && !records.empty();
    const UserRetention user =
        superseded ? TRY(UserRetention::of(engine_, pass.directory, policy)) : UserRetention();
    std::map<std::string, size_t> newer;
    const size_t expired_before = pass.removals.size();
    for (VersionRecord& record : records | std::views::reverse) {
      bool kept = record.removal->unassembled ||
                  pass.lasts(record.time, record.removal->max_age.value_or(max_age));
      if (kept && superseded && !pass.lasts_until(user.keeps_until(record, clock_)))
        kept =
            !policy.keep_last_is_set && newer[record.removal->series]++ < kMaxSupersededOfASeries;
      if (!kept) pass.removals.push_back(std::move(record));
    }
    if (paged && records.size() == kTrashPerPass && pass.removals.size() > expired_before)
      pass.lasts_until(clock_.seconds() + 1);
  }
  if (pass.occasion == Occasion::clearing || pass.removals.empty()) return {};
  const Needed needed = TRY(thinner_.needed_in(pass.directory, false));
  std::erase_if(pass.removals, [&](const VersionRecord& record) {
    if (!needed.has(record.root.inode)) return false;
    pass.spare(record);
    return true;
  });
  return {};
}

// Whether a removal that stays began between the two times.
Result<bool> Expiry::precedes_a_removal(const Pass& pass, Timestamp from,
                                        std::optional<Timestamp> to) {
  constexpr size_t kFew = 4;
  for (const Table table : kRemovalTables) {
    for (const VersionRecord& record :
         TRY(scan_records(engine_, table, pass.directory, kFew, first_number_at(from),
                          to ? first_number_at(*to) : UINT64_MAX))) {
      const auto is_this = [&](const VersionRecord& expired) {
        return expired.table == table && expired.number == record.number;
      };
      if (!record.removal->fleeting && std::ranges::none_of(pass.removals, is_this)) return true;
    }
  }
  return false;
}

Status Expiry::expire_versions(Pass& pass) {
  const Policy& policy = pass.policy;
  // The last version before a removal shows it in its place, so it stays as long.
  size_t spared =
      policy.keep_last_is_set || pass.occasion == Occasion::clearing ? kMaxVersionsForRemovals : 0;
  std::optional<std::set<uint64_t>> needed;
  for (const Table table : kVersionsAndTheLike) {
    std::vector<VersionRecord> records = TRY(list_records(engine_, table, pass.directory));
    std::optional<Timestamp> later;
    size_t newer = 0;
    for (VersionRecord& record : records | std::views::reverse) {
      const std::optional<Timestamp> until = std::exchange(later, record.time);
      const bool is_version = table == Table::version;
      bool kept = pass.lasts(record.time, lifetime(table, policy, newer++));
      if (!kept && is_version && spared < kMaxVersionsForRemovals &&
          TRY(precedes_a_removal(pass, record.time, until))) {
        kept = true;
        ++spared;
      }
      if (kept && is_version) pass.oldest_kept = std::min(pass.oldest_kept, record.time);
      if (!kept && is_version && record.root.tree.tensor_files > 0 &&
          pass.occasion != Occasion::clearing) {
        if (!needed) needed = TRY(listener_.needed_in(pass.directory, false)).versions;
        kept = needed->contains(record.number);
        if (kept) pass.spare(record);
      }
      if (!kept) pass.versions.push_back(std::move(record));
    }
  }
  std::ranges::reverse(pass.versions);
  return {};
}

Result<std::vector<VersionRecord>> Expiry::expire(InodeId directory, const Policy& policy,
                                                  Occasion occasion, bool dry_run) {
  const Head seen = TRY(load_head(engine_, directory));
  Pass pass{directory, policy, occasion, clock_};
  if (seen.removals > 0) {
    if (!dry_run) pass.next = TRY(trash_.sort(directory, policy, occasion != Occasion::routine));
    TRY(expire_removals(pass));
  }
  TRY(expire_versions(pass));
  const bool idle = pass.removals.empty() && pass.versions.empty() && pass.next == UINT64_MAX;
  if (!dry_run && TRY(load_policy(engine_, directory)).sets_retention() &&
      occasion != Occasion::clearing)
    TRY(thinner_.take_out_above(directory,
                                occasion == Occasion::routine ? clock_.held_before() : Timestamp(),
                                pass.oldest_kept));
  if (!dry_run && (!idle || seen.expires_at != 0)) {
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      for (const VersionRecord& record : pass.versions) TRY(drop_record(transaction, record));
      return {};
    }));
    TRY(trash_.drop(pass.removals));
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      Head head = TRY(load_head(transaction, directory));
      // If more was added meanwhile, or the directory has gone, expiry stays due.
      if (head.last_version != seen.last_version ||
          head.last_interrupted != seen.last_interrupted || head.removals != seen.removals)
        return {};
      set_expiry(transaction, directory, head, pass.next == UINT64_MAX ? 0 : pass.next);
      save_head(transaction, directory, head);
      return {};
    }));
  }
  std::ranges::move(pass.removals, std::back_inserter(pass.versions));
  return std::move(pass.versions);
}

Result<Expiry::Outcome> Expiry::expire_due(Occasion occasion) {
  Ancestry ancestry(engine_);
  const uint64_t now = clock_.seconds();
  // A request also takes what is only waiting for the hold to end, or to be sorted.
  const uint64_t due = occasion == Occasion::routine
                           ? now
                           : std::max(now + kSortingDelaySeconds + 1, clock_.end_of_hold());
  Outcome outcome{.next = kNever};
  for (const auto& [time, directory] : TRY(next_expiries(engine_, 4096))) {
    if (time > due) break;
    outcome.any_was_due = true;
    if (TRY(ancestry.is_live(directory))) {
      TRY(expire(directory, TRY(ancestry.policy(directory)), occasion, false));
    } else {
      TRY(engine_.transact([id = directory](auto& t) { return drop_versions(t, id); }));
    }
  }
  const auto next = TRY(next_expiries(engine_, 1));
  if (next.empty()) return outcome;
  // Wake at least hourly: the wall clock may jump, or the machine sleep.
  outcome.next =
      std::chrono::seconds(std::min<uint64_t>(next[0].first - std::min(next[0].first, now), 3600));
  return outcome;
}

Status drop_versions(kv::Transaction& transaction, InodeId directory) {
  for (Table table : kVersionsAndTheLike) {
    for (const VersionRecord& record : TRY(list_records(transaction, table, directory))) {
      TRY(drop_record(transaction, record));
    }
  }
  save_policy(transaction, directory, {});
  return remove_head(transaction, directory);
}

}  // namespace ckptfs::history
