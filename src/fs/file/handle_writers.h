#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "ckptfs/fs/processes.h"

namespace ckptfs::fs {

// The processes that opened or wrote through one handle. A close by any other process, such as a
// forked child, is ignored. Not thread-safe.
class HandleWriters {
 public:
  // Past this many processes, any close counts as a writer's.
  static constexpr size_t kMaxKnown = 256;

  explicit HandleWriters(Processes& processes) : processes_(processes) {}

  void opened_by(pid_t thread) { wrote_.emplace(processes_.process_of(thread), false); }

  // Returns whether that is news.
  bool written_by(pid_t thread) {
    if (writing_threads_.contains(thread)) return false;
    if (writing_threads_.size() == kMaxKnown) writing_threads_.clear();
    writing_threads_.insert(thread);
    const pid_t process = processes_.process_of(thread);
    wrote_[wrote_.size() < kMaxKnown || wrote_.contains(process) ? process : kUnknown] = true;
    return true;
  }

  // Each process, and whether it wrote.
  const std::map<pid_t, bool>& all() const { return wrote_; }
  void add(pid_t process, bool has_written) { wrote_[process] = has_written; }

  bool any_wrote() const {
    return !writing_threads_.empty() ||
           std::ranges::any_of(wrote_, [](auto& one) { return one.second; });
  }
  bool knows(pid_t process) const { return process != kUnknown && wrote_.contains(process); }
  bool may_have_written(pid_t process) const {
    return wrote(process) || wrote(kUnknown) || (process == kUnknown && any_wrote());
  }

 private:
  static constexpr pid_t kUnknown = 0;

  bool wrote(pid_t process) const { return wrote_.contains(process) && wrote_.at(process); }

  Processes& processes_;
  std::map<pid_t, bool> wrote_;
  std::set<pid_t> writing_threads_;
};

}  // namespace ckptfs::fs
