#pragma once

#include <pthread.h>

#include <functional>
#include <list>

#include "busy_poll.h"
#include "ckptfs/base/mutex.h"
#include "request_slots.h"

namespace ckptfs::fuse {

// The threads that read the kernel's requests. They start on demand, so a request that waits holds
// up no other. Thread-safe.
class RequestLoop {
 public:
  using Slot = RequestSlots::Slot;
  using Serve = std::function<void(Slot& slot, bool repeats)>;

  // `on_end` is called, maybe more than once, when the connection has ended.
  RequestLoop(int device, RequestSlots& slots, unsigned max_threads, Serve serve,
              std::function<void(Status)> on_end);
  ~RequestLoop();  // Waits for the requests that are being served.

  Status start(const std::vector<Slot*>& unanswered);
  // No more requests are read. Returns whether all that were have been served by the deadline.
  bool stop(Deadline deadline);

 private:
  struct Worker {
    pthread_t thread{};
    Slot* slot = nullptr;
    bool is_reading = false;
  };
  using Workers = std::list<Worker>;

  Status add_worker(Slot* unanswered) REQUIRES(mutex_);
  void work(Workers::iterator self, bool repeats);
  bool read_request(Worker& self);

  const int device_;
  const unsigned max_threads_;
  const Serve serve_;
  const std::function<void(Status)> on_end_;
  BusyPoll busy_poll_;

  Mutex mutex_;
  Condition left_;
  RequestSlots& slots_ GUARDED_BY(mutex_);
  Workers workers_ GUARDED_BY(mutex_);
  size_t readers_ GUARDED_BY(mutex_) = 0;
  bool stopping_ GUARDED_BY(mutex_) = false;
};

}  // namespace ckptfs::fuse
