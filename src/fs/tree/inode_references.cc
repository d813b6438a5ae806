#include "inode_references.h"

#include "ckptfs/base/log.h"
#include "ckptfs/kv/tables.h"
#include "names.h"

namespace ckptfs::fs {

void InodeReferences::remember(InodeId id) {
  Lock lock(mutex_);
  ++lookups_[id.value / kGroupSize][id.value % kGroupSize];
}

void InodeReferences::forget(InodeId id, uint64_t times) {
  {
    Lock lock(mutex_);
    const auto group = lookups_.find(id.value / kGroupSize);
    if (group == lookups_.end()) return;
    uint64_t& count = group->second[id.value % kGroupSize];
    count -= std::min(count, times);
    if (group->second == Group{}) lookups_.erase(group);
  }
  reap_unless_held(id);
}

void InodeReferences::open(InodeId id) {
  Lock lock(mutex_);
  ++handles_[id];
}

void InodeReferences::close(InodeId id) {
  {
    Lock lock(mutex_);
    if (--handles_.at(id) == 0) handles_.erase(id);
  }
  reap_unless_held(id);
}

void InodeReferences::orphaned(InodeId id, bool by_the_kernel) {
  if (!id || !reaps_) return;
  if (is_successor_ && by_the_kernel) {
    Lock lock(mutex_);
    uint64_t& count = lookups_[id.value / kGroupSize][id.value % kGroupSize];
    count = std::max<uint64_t>(count, 1);
  }
  {
    Lock lock(mutex_);
    orphans_.insert(id);
  }
  reap_unless_held(id);
}

Status InodeReferences::reap_all() {
  if (!reaps_) return {};
  {
    Lock lock(mutex_);
    lookups_.clear();
  }
  return for_each(engine_, all_of(kv::Table::orphan), [&](const kv::Row& entry) -> Status {
    orphaned({kv::fields_of(entry.key).fixed64()}, false);
    return {};
  });
}

bool InodeReferences::is_held(InodeId id) const {
  const auto group = lookups_.find(id.value / kGroupSize);
  return handles_.contains(id) ||
         (group != lookups_.end() && group->second[id.value % kGroupSize] > 0);
}

// A failure is only logged: nobody waits for the outcome, and the next mount tries again.
void InodeReferences::reap_unless_held(InodeId id) {
  {
    Lock lock(mutex_);
    if (is_held(id) || orphans_.erase(id) == 0) return;
  }
  const Status reaped = engine_.transact([&](kv::Transaction& t) { return reap(t, id); });
  if (!reaped) log::warning("cannot free inode {}: {}", id.value, reaped.error().message);
}

}  // namespace ckptfs::fs
