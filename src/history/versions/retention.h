#pragma once

#include <chrono>

#include "ckptfs/history/hooks.h"
#include "ckptfs/history/records.h"

// Decides which versions, interrupted files and set-aside records expire, and when.
namespace ckptfs::history {

// Whether a version has enough of its life left to be relied on for undoing something.
inline bool will_last(const VersionRecord& version, const Policy& policy, Timestamp now) {
  return 2 * seconds_between(version.time, now) < static_cast<double>(policy.max_age);
}

// Drops records. Their trees are freed later, by TreePins. Thread-safe.
class Expiry {
 public:
  Expiry(kv::Engine& engine, Listener& listener, WallClock clock)
      : engine_(engine), listener_(listener), clock_(std::move(clock)) {}

  // Returns the records that the policy no longer keeps, or with `all`, all but snapshots. Unless
  // `dry_run`, also drops them and schedules the directory's next expiry.
  Result<std::vector<VersionRecord>> expire(InodeId directory, const Policy& policy, bool all,
                                            bool dry_run);
  // Runs expire() on each directory that is due. Returns the time until the next, or kNever.
  Result<std::chrono::milliseconds> expire_due();
  // Drops the oldest records in these tables, ignoring policy. False if only needed ones are left.
  Result<bool> evict_oldest(std::initializer_list<kv::Table> tables);

 private:
  Result<bool> spare_needed(InodeId directory, std::vector<VersionRecord>& expired,
                            bool space_is_short);

  kv::Engine& engine_;
  Listener& listener_;
  const WallClock clock_;
};

// For a directory that has been removed.
Status drop_all_but_snapshots(kv::Transaction& transaction, InodeId directory);

}  // namespace ckptfs::history
