#include "sync_habits.h"

namespace ckptfs::fs {
namespace {

constexpr size_t kMaxWriters = 1024;
constexpr std::chrono::seconds kPromptly{2};

}  // namespace

void SyncHabits::note_sync_before_close(WriterId writer) {
  Lock lock(mutex_);
  if (syncing_before_close_.size() == kMaxWriters) syncing_before_close_.clear();
  if (writer) syncing_before_close_.insert(writer);
}

bool SyncHabits::syncs_before_close(WriterId writer) const {
  Lock lock(mutex_);
  return syncing_before_close_.contains(writer);
}

void SyncHabits::note_close(pid_t thread, InodeId file) {
  Lock lock(mutex_);
  if (last_closes_.size() == kMaxWriters) last_closes_.clear();
  // Zero stands for all threads in other pid namespaces.
  if (thread != 0) last_closes_[thread] = {file, now()};
}

bool SyncHabits::note_sync(pid_t thread, InodeId file) {
  Lock lock(mutex_);
  const auto last = last_closes_.find(thread);
  if (last == last_closes_.end() || last->second.file != file ||
      now() > last->second.time + kPromptly)
    return false;
  last->second.was_synced = true;
  return true;
}

bool SyncHabits::syncs_after_close(pid_t thread) const {
  Lock lock(mutex_);
  const auto last = last_closes_.find(thread);
  return last != last_closes_.end() && last->second.was_synced;
}

}  // namespace ckptfs::fs
