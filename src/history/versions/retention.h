#pragma once

#include "ckptfs/history/parts.h"
#include "ckptfs/history/records.h"

// Which versions and interrupted files go, and when.
namespace ckptfs::history {

// Whether a version has enough of its life left to be relied on for undoing something.
inline bool will_last(const Kept& version, const Policy& policy, Timestamp now) {
  return 2 * seconds_between(version.time, now) < static_cast<double>(policy.max_age);
}

// What a directory's policy no longer keeps, or with `all`, everything but its snapshots. Unless it
// is a dry run, it drops them and sets the time of the next review.
Result<std::vector<Kept>> review(Parts& parts, InodeId directory, const Policy& policy, bool all,
                                 bool dry_run);

// Drops the oldest of these tables, whatever their policies. False if only needed ones are left.
Result<bool> evict_oldest(Parts& parts, std::initializer_list<kv::Table> tables);

// For a directory that has been removed.
Status drop_all_but_snapshots(kv::Transaction& transaction, InodeId directory);

// Returns false if it had to leave some, because trees are being read.
Result<bool> free_unused_trees(Parts& parts, const Cancellation& cancellation);

}  // namespace ckptfs::history
