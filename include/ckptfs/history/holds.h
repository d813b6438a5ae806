#pragma once

#include <map>

#include "ckptfs/base/handover.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/history/entry.h"

namespace ckptfs::history {

// Files and directories as they were at one moment, served at `.ckptfs/held/NUMBER`. It is only in
// memory, so a read-only mount can have one. The root lists it, and any directory finds it.
struct Hold {
  uid_t owner = 0;                       // Only this user and root can see it.
  std::map<std::string, Entry> entries;  // By path. Has the parents of each, but for the top.

  // Holds::add() sets the rest.
  uint64_t number = 0;
  Timestamp made;
  std::vector<store::ContentPtr> contents;
};

// The hold ends when the last copy is destroyed, which must be before its Holds is.
using HoldPtr = std::shared_ptr<const Hold>;

// A mount's holds. They pass to the next daemon. Thread-safe.
class Holds {
 public:
  static constexpr size_t kMaxEntries = 131072;  // Of all holds together.

  Holds(store::Store& store, Handover& handover) : store_(store), handover_(handover) {}

  // Errc::not_found if a content has been collected, and Errc::busy if too much is held.
  Result<HoldPtr> add(Hold hold);

  // The last daemon's holds, by number. Call it once, before the store starts.
  std::map<uint64_t, HoldPtr> inherit();

  HoldPtr find(uint64_t number);  // Null if it has ended.
  std::vector<HoldPtr> listed_in(InodeId directory);

 private:
  Result<HoldPtr> insert(Hold hold);

  store::Store& store_;
  Handover& handover_;
  Mutex mutex_;
  std::map<uint64_t, std::weak_ptr<const Hold>> holds_ GUARDED_BY(mutex_);
  uint64_t last_number_ GUARDED_BY(mutex_) = 0;
  size_t entries_ GUARDED_BY(mutex_) = 0;
};

}  // namespace ckptfs::history
