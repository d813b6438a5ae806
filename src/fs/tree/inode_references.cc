#include "inode_references.h"

#include "ckptfs/base/log.h"
#include "ckptfs/kv/tables.h"
#include "names.h"

namespace ckptfs::fs {

void InodeReferences::hold(InodeId id) {
  Lock lock(mutex_);
  ++holds_[id.value / kGroupSize][id.value % kGroupSize];
}

void InodeReferences::release(InodeId id, uint64_t times) {
  {
    Lock lock(mutex_);
    const auto group = holds_.find(id.value / kGroupSize);
    if (group == holds_.end()) return;
    uint64_t& count = group->second[id.value % kGroupSize];
    count -= std::min(count, times);
    if (count > 0) return;
    if (group->second == Group{}) holds_.erase(group);
    if (held_orphans_.erase(id) == 0) return;
  }
  reap_now(id);
}

void InodeReferences::orphaned(InodeId id) {
  if (!id || !reaps_) return;
  hold(id);
  {
    Lock lock(mutex_);
    held_orphans_.insert(id);
  }
  release(id);
}

Status InodeReferences::reap_all() {
  if (!reaps_) return {};
  return for_each(engine_, all_of(kv::Table::orphan), [&](const kv::Row& entry) -> Status {
    reap_now({kv::fields_of(entry.key).fixed64()});
    return {};
  });
}

// A failure is only logged: nobody waits for the outcome, and the next mount tries again.
void InodeReferences::reap_now(InodeId id) {
  const Status reaped = engine_.transact([&](kv::Transaction& t) { return reap(t, id); });
  if (!reaped) log::warning("cannot free inode {}: {}", id.value, reaped.error().message);
}

}  // namespace ckptfs::fs
