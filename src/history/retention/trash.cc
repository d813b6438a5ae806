#include "history/retention/trash.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "history/retention/assembly.h"
#include "history/retention/removals.h"
#include "history/versions/settling.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr size_t kBatch = 4096;
constexpr size_t kRecordsPerTransaction = 512;
// Longer than most sweeps of one directory, which a fleeting file may yet be a part of.
constexpr uint64_t kFleetingSeconds = 10;
constexpr double kLongestUndecidedPause = 600;

Status move_by_fate(kv::Transaction& transaction, const VersionRecord& pending, const Fate& fate,
                    const Policy& policy) {
  const std::optional<VersionRecord> old = TRY(reload(transaction, pending));
  if (!old) return {};
  // A directory that has gone takes its records with it, as they are.
  Result<fs::Inode> directory = fs::load_inode(transaction, pending.directory);
  if (directory.is(Errc::not_found) || TRY(std::move(directory)).names == 0) return {};
  VersionRecord sorted = *old;
  const bool superseded = fate.kind == Fate::Kind::superseded;
  if (fate.whole && fate.step && policy.keep_every > 0 && *fate.step % policy.keep_every == 0) {
    sorted.table = Table::snapshot;
    sorted.number = sorted.root.inode.id.value;
    sorted.name = kKeepEveryName;
    sorted.removal.reset();
    // Nobody chose to share it, so it is no more open than it was.
    for (const InodeId above : TRY(Ancestry(transaction).chain(sorted.directory)))
      close_as(TRY(fs::load_inode(transaction, above)), sorted.root.inode);
    // A file with several names can come this way twice, and a key holds one record.
    if (TRY(is_taken(transaction, sorted))) return drop_record(transaction, *old);
  } else {
    sorted.table = superseded ? Table::superseded : Table::trash;
    sorted.removal->series = fate.series;
    sorted.removal->whole = fate.whole;
    TRY(renumber(transaction, sorted));
  }
  return replace_record(transaction, *old, sorted);
}

// Calls `change` with each index below `count`, in bounded transactions.
Status in_batches(kv::Engine& engine, size_t count,
                  const std::function<Status(kv::Transaction&, size_t)>& change) {
  for (size_t first = 0; first < count; first += kRecordsPerTransaction) {
    TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
      for (size_t i = first; i < std::min(count, first + kRecordsPerTransaction); ++i)
        TRY(change(transaction, i));
      return {};
    }));
  }
  return {};
}

}  // namespace

Result<uint64_t> Trash::sort(InodeId directory, const Policy& policy, bool all) {
  uint64_t due = UINT64_MAX;
  // Assembling comes first, since it moves more records here.
  for (const bool assembling : {true, false}) {
    for (uint64_t next = 0; next != UINT64_MAX;) {
      auto batch = TRY(scan_records(engine_, Table::pending_removal, directory, kBatch, next));
      if (next == 0 && batch.empty()) return due;
      next = batch.size() < kBatch ? UINT64_MAX : batch.back().number + 1;
      if (!assembling) {
        due = std::min(due, TRY(sort_some(std::move(batch), policy, all)));
        continue;
      }
      for (const VersionRecord& record : batch) {
        if (record.removal->unassembled) TRY(assemble(engine_, record, files_));
      }
    }
  }
  return due;
}

Result<uint64_t> Trash::sort_some(std::vector<VersionRecord> pending, const Policy& policy,
                                  bool all) {
  const Timestamp now = clock_.stamp();
  double pause = -1;
  const auto again_in = [&](double seconds) {
    pause = pause < 0 ? seconds : std::min(pause, seconds);
  };
  std::vector<VersionRecord> unwanted, judged;
  std::vector<TreePin> pins;
  for (VersionRecord& record : pending) {
    const Removal removal = *record.removal;
    const double waited = age(record.time, now);
    const double delay = removal.fleeting ? kFleetingSeconds : 0;
    const bool keeps_nothing = policy.keeps_nothing() || removal.max_age == 0U;
    if (removal.unassembled || (waited < delay && removal.fleeting && !keeps_nothing)) {
      again_in(std::max(delay - waited, 0.0));
    } else if (removal.fleeting || (keeps_nothing && removal.max_age.value_or(0) == 0)) {
      unwanted.push_back(std::move(record));
    } else if (TreePin pin = TRY(pins_.pin(record))) {
      pins.push_back(std::move(pin));
      judged.push_back(std::move(record));
    }
  }
  TRY(drop(unwanted));
  std::vector<std::pair<const VersionRecord*, Fate>> decided;
  if (!judged.empty()) {
    const std::vector<Fate> fates = TRY(listener_.fates_of(judged[0].directory, judged));
    for (size_t i = 0; i < judged.size(); ++i) {
      // The youngest wait, but the judge has to know of them.
      const double waited = age(judged[i].time, now);
      if (!all && waited < kSortingDelaySeconds) {
        again_in(kSortingDelaySeconds - waited);
      } else if (fates.at(i).kind == Fate::Kind::undecided) {
        again_in(std::min(waited / 2, kLongestUndecidedPause));
      } else {
        decided.emplace_back(&judged[i], fates[i]);
      }
    }
  }
  TRY(in_batches(engine_, decided.size(), [&](kv::Transaction& transaction, size_t i) {
    return move_by_fate(transaction, *decided[i].first, decided[i].second, policy);
  }));
  return pause < 0 ? UINT64_MAX : clock_.seconds() + static_cast<uint64_t>(pause) + 1;
}

Status Trash::sort_everywhere() {
  Ancestry ancestry(engine_);
  for (kv::Range range = all_of(Table::pending_removal);;) {
    const std::vector<kv::Row> first = TRY(engine_.scan(range, 1));
    if (first.empty()) return {};
    const InodeId directory{kv::fields_of(first[0].key).fixed64()};
    range.begin = key_of(Table::pending_removal, InodeId{directory.value + 1});
    // The directory's expiry is due already, and follows up on this.
    if (TRY(ancestry.is_live(directory)))
      TRY(sort(directory, TRY(ancestry.policy(directory)), true));
  }
}

Status Trash::drop(std::span<const VersionRecord> records) {
  TRY(thinner_.take_out(records));
  return in_batches(engine_, records.size(), [&](kv::Transaction& transaction, size_t i) {
    return drop_removal(transaction, records[i]);
  });
}

Result<UserRetention> UserRetention::of(kv::Reader& reader, InodeId directory,
                                        const Policy& policy) {
  UserRetention retention;
  if (policy.keep_within_is_set) retention.seconds_ = policy.keep_within;
  if (!policy.keep_last_is_set || policy.keep_last == 0) return retention;
  const auto versions = TRY(list_records(reader, Table::version, directory));
  retention.oldest_counted_ = versions.size() < policy.keep_last
                                  ? Timestamp()
                                  : versions[versions.size() - policy.keep_last].time;
  // One save can make several versions, and a user who counts thinks of saves. The live one is one.
  std::map<std::string, uint64_t> saves;
  const auto superseded = TRY(list_records(reader, Table::superseded, directory));
  for (const VersionRecord& record : superseded | std::views::reverse) {
    if (record.removal->whole && ++saves[record.removal->series] < policy.keep_last)
      retention.counted_.insert(record.number);
  }
  return retention;
}

uint64_t UserRetention::keeps_until(const VersionRecord& record, const Clock& clock) const {
  if (counted_.contains(record.number) ||
      (oldest_counted_ && *oldest_counted_ <= record.removal->began))
    return UINT64_MAX;
  return clock.end_of(record.time, seconds_);
}

}  // namespace ckptfs::history
