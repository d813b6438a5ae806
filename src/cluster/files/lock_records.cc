#include "lock_records.h"

#include <map>

namespace ckptfs::cluster {
namespace {

using Mode = fs::FileLock::Mode;

constexpr uint8_t kFlock = 1;
constexpr uint8_t kClosing = 2;

std::string encode_locks(const HeldLocks& locks) {
  WireWriter out;
  for (const auto& [member, lock, closing] : locks) {
    out.byte(static_cast<uint8_t>(lock.mode))
        .byte((lock.is_flock ? kFlock : 0) | (closing ? kClosing : 0))
        .fixed64(member);
    out.varint(lock.first).varint(lock.last).fixed64(lock.owner).varint(lock.handle);
    out.varint(lock.process);
  }
  return out.take();
}

}  // namespace

bool HeldLock::blocks(const HeldLock& wanted) const {
  return wanted.lock.mode != Mode::none && lock.is_flock == wanted.lock.is_flock &&
         !has_owner_of(wanted) && lock.first <= wanted.lock.last &&
         wanted.lock.first <= lock.last &&
         (lock.mode == Mode::exclusive || wanted.lock.mode == Mode::exclusive);
}

Result<HeldLocks> decode_locks(std::string_view value) {
  HeldLocks locks;
  for (WireReader in(value); !in.finished();) {
    const auto mode = static_cast<Mode>(in.byte());
    const uint8_t flags = in.byte();
    if (mode > Mode::exclusive || flags > (kFlock | kClosing)) in.reject();
    locks.push_back({in.fixed64(),
                     {mode, (flags & kFlock) != 0, in.varint(), in.varint(), in.fixed64(),
                      in.varint(), static_cast<pid_t>(in.varint32())},
                     (flags & kClosing) != 0});
    if (!in.ok()) return fail(Errc::corrupt, "a file's locks are damaged");
  }
  return locks;
}

Status change_locks(kv::Transaction& transaction, kv::Coordinator& coordinator, InodeId id,
                    const std::function<Status(HeldLocks&)>& change) {
  const std::string key = key_of(kv::Table::locks, id);
  const std::string before = TRY(transaction.get(key)).value_or("");
  HeldLocks locks = TRY(decode_locks(before));
  std::map<uint64_t, bool> living = {{coordinator.own_id(), true}};
  for (const HeldLock& held : locks) {
    if (!living.contains(held.member))
      living[held.member] = TRY(coordinator.is_member(held.member));
  }
  std::erase_if(locks, [&](const HeldLock& held) { return !living.at(held.member); });
  TRY(change(locks));
  if (std::string now = encode_locks(locks); now != before) {
    now.empty() ? transaction.remove(key) : transaction.put(key, std::move(now));
  }
  return {};
}

void apply_lock(HeldLocks& locks, const HeldLock& wanted) {
  HeldLock added = wanted;
  fs::FileLock& range = added.lock;
  HeldLocks kept;
  for (const HeldLock& held : locks) {
    const fs::FileLock& old = held.lock;
    const bool touches = old.first <= wanted.lock.last + 1 && wanted.lock.first <= old.last + 1;
    if (!held.has_owner_of(wanted) || !touches) {
      kept.push_back(held);
    } else if (old.mode == range.mode) {
      range.first = std::min(range.first, old.first);
      range.last = std::max(range.last, old.last);
    } else {
      if (old.first < wanted.lock.first) kept.emplace_back(held).lock.last = wanted.lock.first - 1;
      if (old.last > wanted.lock.last) kept.emplace_back(held).lock.first = wanted.lock.last + 1;
    }
  }
  if (range.mode != Mode::none) kept.push_back(added);
  locks = std::move(kept);
}

}  // namespace ckptfs::cluster
