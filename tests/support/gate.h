#pragma once

#include "ckptfs/base/mutex.h"

namespace ckptfs::test {

// Holds threads at a chosen point, to force a race without sleeping.
class Gate {
 public:
  void pass() {
    Lock lock(mutex_);
    reached_ = true;
    changed_.notify_all();
    while (!open_) changed_.wait(mutex_);
  }

  void wait_until_reached() {
    Lock lock(mutex_);
    while (!reached_) changed_.wait(mutex_);
  }

  void open() {
    Lock lock(mutex_);
    open_ = true;
    changed_.notify_all();
  }

  bool is_open() {
    Lock lock(mutex_);
    return open_;
  }

 private:
  Mutex mutex_;
  Condition changed_;
  bool reached_ GUARDED_BY(mutex_) = false;
  bool open_ GUARDED_BY(mutex_) = false;
};

}  // namespace ckptfs::test
