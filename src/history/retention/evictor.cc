#include "history/retention/evictor.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ckptfs/base/log.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"

namespace ckptfs::history {
namespace {

using kv::Table;
using std::chrono::milliseconds;

constexpr std::string_view kForTheFloor = "to leave the disk room";
constexpr uint64_t kYoungSeconds = 3600;
// Small things give way to the floor only if together they are this large.
constexpr uint64_t kWorthwhileBytes = 64 * kMiB;
// Small things go at least this much at a time, since each eviction takes an inventory.
constexpr uint64_t kBatchBytes = 16 * kMiB;
// A job's last good save is not given up for less.
constexpr uint64_t kLeastGainBytes = 8 * kMiB;
// Another program is taken to fill the disk no faster than this.
constexpr int64_t kBytesPerMillisecond = 2 * kMiB;

Result<std::string> description_of(Ancestry& ancestry, const Holding& holding) {
  const VersionRecord& record = holding.record;
  const Path path = TRY(ancestry.path(fs::kRoot, record.directory)).value_or(Path());
  const std::string directory = fs::abridged("/" + path_text(path));
  if (holding.kind == Holding::Kind::version)
    return fmt::format("the versions of {} up to {}", directory, record.number);
  if (holding.kind == Holding::Kind::loose_file)
    return fmt::format("an old {} from the versions of {}", record.root.name(), directory);
  if (!record.removal)
    return fmt::format("{}/{} of {}", record.folder(), record.listed_name(), directory);
  return fmt::format("the {} /{}", record.table == Table::superseded ? "superseded" : "removed",
                     fs::abridged(join_path(path_text(path), record.path)));
}

}  // namespace

// Remembers what it has learnt of each directory.
struct Evictor::Ranker {
  Evictor& owner;
  Ancestry ancestry;
  std::map<InodeId, Needed> needed;
  std::map<InodeId, UserRetention> users;

  // None for a version that has to stay.
  Result<std::optional<Rank>> of(const Holding& holding) {
    const VersionRecord& record = holding.record;
    const bool loose = holding.kind == Holding::Kind::loose_file;
    const InodeId place = record.root.inode.place.directory;
    const InodeId directory = loose && TRY(ancestry.is_live(place)) ? place : record.directory;
    const Policy policy = TRY(ancestry.policy(directory));
    const bool user_set = policy.keep_last_is_set || policy.keep_within_is_set;
    if (!needed.contains(directory))
      needed[directory] = TRY(owner.thinner_.needed_in(directory, true));
    if (holding.kind == Holding::Kind::version) {
      if (needed[directory].versions.contains(record.number)) return std::nullopt;
      return user_set ? Rank::kept_by_user : Rank::small;
    }
    if ((record.removal || loose) && needed[directory].has(record.root.inode))
      return Rank::last_save;
    // Format 1 recorded no removals, so nothing says what its files are to their owner.
    if (loose && (user_set || record.root.inode.origin == fs::Origin())) return Rank::kept_by_user;
    Clock& clock = owner.clock_;
    const bool superseded = record.table == Table::superseded;
    if (superseded && user_set) {
      if (!users.contains(directory))
        users[directory] = TRY(UserRetention::of(owner.backing_.engine, directory, policy));
      if (users[directory].keeps_until(record, clock) > clock.seconds()) return Rank::kept_by_user;
    }
    if (!superseded && !clock.has_lived(record.time, kYoungSeconds)) return Rank::young_trash;
    uint64_t bytes = 0;
    for (const Holding::File& file : holding.files) bytes += file.bytes;
    return bytes < kLargeBytes ? Rank::small : superseded ? Rank::superseded : Rank::old_trash;
  }
};

uint64_t Evictor::Ranked::yield_up_to(Rank last) const {
  uint64_t bytes = 0;
  for (size_t i = 0; i < ranks.size() && ranks[i] <= last; ++i) bytes += holdings[i].yield;
  return bytes;
}

Result<Evictor::Ranked> Evictor::rank(const Cancellation& cancellation) {
  std::vector<Holding> holdings = TRY(take_inventory(backing_.engine, pins_, cancellation));
  Ranker ranker{*this, Ancestry(backing_.engine)};
  std::vector<std::tuple<Rank, Timestamp, size_t>> order;
  for (size_t i = 0; i < holdings.size(); ++i) {
    const VersionRecord& record = holdings[i].record;
    // What a removed directory holds is left until it has been assembled.
    if (!TRY(ranker.ancestry.is_live(record.directory)) ||
        record.removal.value_or(Removal()).unassembled)
      continue;
    if (const std::optional<Rank> its = TRY(ranker.of(holdings[i])))
      order.emplace_back(*its, record.time, i);
  }
  std::ranges::sort(order);
  Ranked ranked;
  for (const auto& [its_rank, time, i] : order) {
    ranked.ranks.push_back(its_rank);
    ranked.holdings.push_back(std::move(holdings[i]));
  }
  TRY(estimate_yields(backing_.store, ranked.holdings, cancellation));
  return ranked;
}

Status Evictor::drop_versions_up_to(const VersionRecord& newest) {
  const std::set<uint64_t> needed = TRY(thinner_.needed_in(newest.directory, true)).versions;
  const auto versions = TRY(scan_records(backing_.engine, Table::version, newest.directory,
                                         SIZE_MAX, 0, newest.number + 1));
  return backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const VersionRecord& version : versions) {
      if (!needed.contains(version.number)) TRY(drop_record(transaction, version));
    }
    return {};
  });
}

// Evicts in order, no further than `last`, until about `bytes` are freed.
Result<bool> Evictor::evict(const Ranked& ranked, Rank last, uint64_t bytes,
                            std::string_view purpose) {
  const uint64_t batch = std::max(kBatchBytes, ranked.yield_up_to(Rank::small) / 16);
  size_t count = 0;
  uint64_t freed = 0;
  for (size_t i = 0; i < ranked.ranks.size() && ranked.ranks[i] <= last; ++i) {
    const bool in_batch = i > 0 && ranked.ranks[i] == ranked.ranks[i - 1] && freed < batch &&
                          ranked.holdings[i].yield < kLargeBytes &&
                          ranked.holdings[i - 1].yield < kLargeBytes;
    if (freed >= bytes && !in_batch) break;
    freed += ranked.holdings[i].yield;
    if (ranked.holdings[i].yield > 0) count = i + 1;
  }
  Ancestry ancestry(backing_.engine);
  std::vector<VersionRecord> records, loose;
  bool any = false;
  for (const Holding& holding : std::span(ranked.holdings).first(count)) {
    if (holding.kind == Holding::Kind::version) {
      TRY(drop_versions_up_to(holding.record));
      if (TRY(reload(backing_.engine, holding.record))) continue;  // It is needed.
    } else {
      (holding.kind == Holding::Kind::record ? records : loose).push_back(holding.record);
    }
    any = any || holding.kind != Holding::Kind::loose_file;
    ++evictions_;
    log::warning("evicting {}, of {}, {}", TRY(description_of(ancestry, holding)),
                 format_size(holding.yield), purpose);
  }
  TRY(trash_.drop(records));
  return TRY(thinner_.take_out(loose)) || any;
}

Result<milliseconds> Evictor::keep_floor(Progress& progress) {
  constexpr milliseconds kSoon{1000}, kWhileShort{10000}, kLatest{60000};
  store::Store& store = backing_.store;
  if (const int64_t room = TRY(store.room_above_floor()); room >= 0)
    return std::clamp(milliseconds(room / kBytesPerMillisecond), kSoon, kLatest);

  const Deadline began = now();
  const auto last_of = [](const Ranked& ranked) {
    const uint64_t small = ranked.yield_up_to(Rank::small) - ranked.yield_up_to(Rank::old_trash);
    return small >= kWorthwhileBytes ? Rank::small : Rank::old_trash;
  };
  Lock lock(mutex_);
  const Ranked ranked = TRY(rank(progress));
  if (ranked.yield_up_to(last_of(ranked)) == 0)
    return kWhileShort + 20 * std::chrono::ceil<milliseconds>(now() - began);
  // Garbage may be all that is too much.
  const auto collect = [&]() -> Status {
    TRY(pins_.free_unused(progress));
    TRY(backing_.engine.sync());
    TRY(store.collect(false, progress));
    return {};
  };
  TRY(collect());
  if (const int64_t room = TRY(store.room_above_floor()); room < 0) {
    TRY(evict(ranked, last_of(ranked), static_cast<uint64_t>(-room), kForTheFloor));
    TRY(collect());
  }
  return kSoon;
}

Result<bool> Evictor::evict_for_write(uint64_t missing_bytes) {
  constexpr std::string_view kPurpose = "so that a write can succeed";
  Lock lock(mutex_);
  TRY(versioner_.refresh_all_heads());
  TRY(trash_.sort_everywhere());
  const Ranked ranked = TRY(rank(Cancellation::of_this_thread()));
  const uint64_t overwritten = backing_.live.overwritten_bytes();
  const bool all_is_enough =
      ranked.yield_up_to(Rank::last_save) + overwritten >= missing_bytes + kLeastGainBytes;
  if (!all_is_enough && ranked.yield_up_to(Rank::young_trash) < missing_bytes) {
    // The write fails anyway, so only the floor is a reason to evict.
    const int64_t room = TRY(backing_.store.room_above_floor());
    return room < 0 &&
           TRY(evict(ranked, Rank::old_trash, static_cast<uint64_t>(-room), kForTheFloor));
  }
  if (TRY(evict(ranked, Rank::young_trash, missing_bytes, kPurpose))) return true;
  if (!all_is_enough) return false;
  if (TRY(evict(ranked, Rank::last_save, missing_bytes, kPurpose))) return true;
  if (overwritten == 0) return false;
  ++evictions_;
  log::warning("giving up {} that files had before they were overwritten, {}",
               format_size(overwritten), kPurpose);
  TRY(backing_.live.give_up_overwritten());
  return true;
}

}  // namespace ckptfs::history
