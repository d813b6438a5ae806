#include "shared_locks.h"

#include <algorithm>

namespace ckptfs::cluster {

using namespace std::chrono_literals;

Status SharedLocks::recall() {
  return for_each(engine_, all_of(kv::Table::locks), [&](const kv::Row& record) -> Status {
    const InodeId id{kv::fields_of(record.key).fixed64()};
    Lock lock(mutex_);
    for (const auto& [member, held, closing] : TRY(decode_locks(record.value))) {
      if (member == engine_.own_id()) uses_.insert({id, held.handle, held.owner, held.is_flock});
    }
    return {};
  });
}

Result<std::optional<fs::FileLock>> SharedLocks::test(InodeId id, const fs::FileLock& wanted) {
  const HeldLock own{engine_.own_id(), wanted};
  std::optional<fs::FileLock> found;
  TRY(kv::simulate(engine_, [&](kv::Transaction& transaction) {
    return change_locks(transaction, engine_, id, [&](HeldLocks& locks) -> Status {
      const auto held = std::ranges::find_if(locks, [&](auto& it) { return it.blocks(own); });
      if (held == locks.end()) return {};
      found = held->lock;
      if (held->member != own.member) found->process = 0;
      return {};
    });
  }));
  return found;
}

Status SharedLocks::set(InodeId id, const fs::FileLock& wanted,
                        const std::function<bool()>& waits) {
  if (!files_.is_open(id)) return {};  // A history file: immutable, and its id differs by mount.
  if (wanted.mode != fs::FileLock::Mode::exclusive) TRY(commit_if_exclusive(id, wanted));
  const auto note_use = [&] {
    Lock lock(mutex_);
    uses_.insert({id, wanted.handle, wanted.owner, wanted.is_flock});
  };
  note_use();
  const Status set = wait_and_set(id, wanted, waits);
  note_use();  // Another of the owner's threads may have closed the file meanwhile.
  TRY(set);
  if (wanted.mode == fs::FileLock::Mode::none) return {};
  TRY(files_.refresh(id));
  files_.cache_notices().bytes_changed(id, 0, 0);
  return {};
}

// The next holder must see what was written under the lock. Others' writes may be half done.
Status SharedLocks::commit_if_exclusive(InodeId id, const fs::FileLock& owner) {
  if (!files_.has_uncommitted_changes(id)) return {};
  const HeldLock own{engine_.own_id(), owner};
  const auto record = TRY(engine_.get(key_of(kv::Table::locks, id)));
  const HeldLocks locks = TRY(decode_locks(record.value_or("")));
  const bool exclusive = std::ranges::any_of(locks, [&](const HeldLock& held) {
    return held.has_owner_of(own) && held.lock.mode == fs::FileLock::Mode::exclusive;
  });
  return exclusive ? files_.commit(id) : Status();
}

Status SharedLocks::wait_and_set(InodeId id, const fs::FileLock& wanted,
                                 const std::function<bool()>& waits) {
  // The kernel releases a handle only after its last close() has returned, so wait a little.
  const Deadline released_by = after(500ms);
  Result<Outcome> outcome = try_set(id, wanted);
  const auto goes_on = [&] {
    if (!outcome || *outcome == Outcome::set) return false;
    return waits() || (*outcome == Outcome::blocked_by_closing && now() < released_by);
  };
  if (goes_on()) {
    if (++waiters_ > max_waiters_) outcome = fail(Errc::no_space, "too many wait for locks");
    for (auto pause = 1ms; goes_on(); pause = std::min(2 * pause, 100ms)) {
      std::this_thread::sleep_for(pause);
      outcome = try_set(id, wanted);
    }
    --waiters_;
  }
  return TRY(outcome) == Outcome::set ? Status() : fail(Errc::busy, "the file is locked");
}

Result<SharedLocks::Outcome> SharedLocks::try_set(InodeId id, const fs::FileLock& wanted) {
  const HeldLock own{engine_.own_id(), wanted};
  Outcome outcome = Outcome::set;
  TRY(change(id, [&](HeldLocks& locks) -> Status {
    outcome = Outcome::set;
    for (const HeldLock& held : locks) {
      if (outcome == Outcome::blocked || !held.blocks(own)) continue;
      outcome = held.closing ? Outcome::blocked_by_closing : Outcome::blocked;
    }
    // As on Linux, drop the old flock first, so that two conversions cannot deadlock.
    if (wanted.is_flock) std::erase_if(locks, [&](auto& it) { return it.has_owner_of(own); });
    if (outcome == Outcome::set) apply_lock(locks, own);
    if (locks.size() <= kMaxPerFile) return {};
    return fail(Errc::no_space, "a file has at most {} locks", kMaxPerFile);
  }));
  return outcome;
}

Status SharedLocks::change(InodeId id, const std::function<Status(HeldLocks&)>& edit) {
  return engine_.transact(
      [&](kv::Transaction& transaction) { return change_locks(transaction, engine_, id, edit); });
}

Status SharedLocks::release_owner(InodeId id, uint64_t owner, uint64_t handle) {
  const auto of_owner = [&](const Use& use) { return use.owner == owner && !use.is_flock; };
  bool owns_some = false;
  {
    Lock lock(mutex_);
    const std::ranges::subrange uses(uses_.lower_bound({id}), uses_.lower_bound({{id.value + 1}}));
    owns_some = std::ranges::any_of(uses, of_owner);
    if (!owns_some && std::ranges::count(uses, handle, &Use::handle) == 0) return {};
  }
  if (owns_some) TRY(commit_if_exclusive(id, {.owner = owner}));
  const HeldLock none{engine_.own_id(), {.owner = owner}};
  TRY(change(id, [&](HeldLocks& locks) -> Status {
    apply_lock(locks, none);
    for (HeldLock& held : locks) {
      held.closing = held.closing || (held.member == none.member && held.lock.handle == handle);
    }
    return {};
  }));
  forget_uses(id, of_owner);
  return {};
}

void SharedLocks::release_handle(InodeId id, uint64_t handle) {
  if (!forget_uses(id, [&](const Use& use) { return use.handle == handle; })) return;
  if (!drop_those_of(id, handle).is(Errc::unavailable)) return;
  Lock lock(mutex_);
  leftovers_.insert({id, handle});
}

Status SharedLocks::release_leftovers() {
  std::set<Use> leftovers;
  {
    Lock lock(mutex_);
    leftovers = leftovers_;
  }
  for (const Use& use : leftovers) {
    TRY(drop_those_of(use.id, use.handle));
    Lock lock(mutex_);
    leftovers_.erase(use);
  }
  return {};
}

Status SharedLocks::drop_those_of(InodeId id, uint64_t handle) {
  const uint64_t member = engine_.own_id();
  return change(id, [&](HeldLocks& locks) -> Status {
    std::erase_if(locks, [&](auto& it) { return it.member == member && it.lock.handle == handle; });
    return {};
  });
}

bool SharedLocks::forget_uses(InodeId id, const std::function<bool(const Use&)>& which) {
  Lock lock(mutex_);
  const size_t before = uses_.size();
  for (auto use = uses_.lower_bound({id}); use != uses_.end() && use->id == id;) {
    use = which(*use) ? uses_.erase(use) : std::next(use);
  }
  return uses_.size() < before;
}

}  // namespace ckptfs::cluster
