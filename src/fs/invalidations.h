#pragma once

#include <atomic>

#include "ckptfs/base/handover.h"
#include "ckptfs/fs/cache_notices.h"

namespace ckptfs::fs {

// The notices for changes that the kernel did not ask for. It caches for a day, so a notice that
// dies with its daemon is sent by the next. Thread-safe.
class Invalidations {
 public:
  struct Stale {
    std::vector<Place> entries;
    std::vector<InodeId> attributes;
    std::vector<InodeId> bytes;
  };

  Invalidations(CacheNotices& notices, Handover& handover);

  uint64_t new_number() { return ++last_number_; }
  // Call it before the change is made. A later call with the same number replaces it.
  void announce(uint64_t number, const Stale& stale);
  // The caller must hold no lock. In a successor, it does nothing before send_late().
  void send(uint64_t number, Stale stale);
  void send_late();

 private:
  CacheNotices& notices_;
  Handover& handover_;
  std::atomic<uint64_t> last_number_ = 0;
  Mutex mutex_;
  bool is_connected_ GUARDED_BY(mutex_);
  std::vector<std::pair<uint64_t, Stale>> late_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fs
