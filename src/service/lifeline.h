#pragma once

#include "channel.h"
#include "ckptfs/fs/cache_notices.h"

namespace ckptfs::service {

// Ends this process when its supervisor dies. SIGKILL would be simpler, but a daemon that is killed
// in the middle of a notice to the kernel can hang its jobs. Thread-safe; never destroyed.
class Lifeline {
 public:
  static Lifeline& start(const Channel& channel);

  // The notices to finish first, or null.
  void set_notices(fs::CacheNotices* notices);

 private:
  Lifeline() = default;

  Mutex mutex_;
  fs::CacheNotices* notices_ GUARDED_BY(mutex_) = nullptr;
};

}  // namespace ckptfs::service
