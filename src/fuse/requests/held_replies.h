#pragma once

#include <fuse_lowlevel.h>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/handover.h"
#include "ckptfs/store/store.h"

namespace ckptfs::fuse {

// The replies to writes that are done, and whose callers are to wait until the store has room for
// more. So a waiting write holds no thread. There is one for each waiting caller. Thread-safe.
class HeldReplies {
 public:
  HeldReplies(store::Store& store, Handover& handover, int device);
  ~HeldReplies();  // Sends them all.

  void reply_when_room(fuse_req_t request, uint64_t number, size_t written);

 private:
  struct Held {
    fuse_req_t request;
    uint64_t number;
    size_t written;
  };

  size_t count();
  void send(bool all);

  store::Store& store_;
  Handover& handover_;
  Mutex mutex_;
  std::vector<Held> held_ GUARDED_BY(mutex_);
  BackgroundTask task_;
};

}  // namespace ckptfs::fuse
