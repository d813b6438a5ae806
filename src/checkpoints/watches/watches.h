#pragma once

#include "directory_watch.h"

namespace ckptfs::checkpoints {

// A mount's watches, and the task that keeps them up to date. Thread-safe, but for start() and
// stop().
class Watches {
 public:
  static constexpr size_t kMaxWatches = 64;
  static constexpr size_t kMaxOfOtherUser = 16;  // For each but root and the user who mounted.
  // How long the last daemon's watches wait for their waiters.
  static constexpr std::chrono::seconds kTimeToResume{30};

  // Call it before the store starts, so that the last daemon's holds still have their contents.
  explicit Watches(const WatchServices& services);

  void start() { task_.start(); }
  void stop() { task_.stop(); }

  Result<std::shared_ptr<Watch>> open(const history::Request& request, const WatchOptions& options);

  // See Checkpoints for these two.
  void update(std::span<const InodeId> losing);
  bool make_room(uint64_t missing_bytes);

  // The checkpoint at `place`, or the one that this file is part of, is about to be changed.
  // `ended` is its name, if that shows it to be complete.
  void before_change(const fs::Place& place, const std::string& ended);

 private:
  using WatchPtr = std::shared_ptr<DirectoryWatch>;

  std::vector<WatchPtr> all();
  WatchPtr resume(uint64_t id, uid_t user);
  Status check_room(uid_t user);
  Status step(Progress& progress);

  const WatchServices services_;
  Mutex mutex_;
  std::vector<std::weak_ptr<DirectoryWatch>> watches_ GUARDED_BY(mutex_);
  std::map<uint64_t, WatchPtr> inherited_ GUARDED_BY(mutex_);
  // This and the next belong to the task.
  std::optional<Deadline> resume_by_;
  Deadline next_look_at_the_disk_;
  BackgroundTask task_;
};

}  // namespace ckptfs::checkpoints
