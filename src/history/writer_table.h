#pragma once

#include <map>
#include <set>

#include "ckptfs/base/ids.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/processes.h"

namespace ckptfs::history {

// Which processes made or opened for writing which inodes, so that a save is not healed under a
// writer that is only pausing. Process 0 stands for those that cannot be seen. Thread-safe.
class WriterTable {
 public:
  static constexpr size_t kMaxProcesses = 1024;
  static constexpr size_t kMaxInodesEach = 1024;  // The newest are kept.

  explicit WriterTable(fs::Processes& processes) : processes_(processes) {}

  void note(pid_t thread, InodeId id) {
    pid_t process = processes_.process_of(thread);
    Lock lock(mutex_);
    if (!written_.contains(process) && written_.size() >= kMaxProcesses) {
      std::erase_if(written_, [&](const auto& entry) { return !is_alive(entry.first); });
      if (written_.size() >= kMaxProcesses) process = 0;
    }
    std::set<InodeId>& ids = written_[process];
    if (!ids.contains(id) && ids.size() == kMaxInodesEach) ids.erase(ids.begin());
    ids.insert(id);
  }

  std::set<pid_t> living_writers(const std::vector<InodeId>& ids) {
    std::set<pid_t> living;
    Lock lock(mutex_);
    for (const auto& [process, written] : written_) {
      for (InodeId id : ids) {
        if (written.contains(id)) living.insert(process);
      }
    }
    std::erase_if(living, [&](pid_t process) { return !is_alive(process); });
    return living;
  }

  std::vector<InodeId> written_by_the_living() {
    std::vector<InodeId> ids;
    Lock lock(mutex_);
    for (const auto& [process, written] : written_) {
      if (is_alive(process)) ids.insert(ids.end(), written.begin(), written.end());
    }
    return ids;
  }

  bool is_alive(pid_t process) const { return process == 0 || processes_.is_alive(process); }

 private:
  fs::Processes& processes_;
  Mutex mutex_;
  std::map<pid_t, std::set<InodeId>> written_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::history
