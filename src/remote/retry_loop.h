#pragma once

#include <map>

#include "ckptfs/base/health.h"
#include "ckptfs/remote/connection.h"

namespace ckptfs::remote {

// Carries the work that changes the bucket through any outage, and knows what holds it up.
// Thread-safe.
class RetryLoop {
 public:
  struct LastError {
    Error error;
    Deadline seen;
    bool holds_up_commits = true;
  };

  RetryLoop(Connection& connection, Health& health) : connection_(connection), health_(health) {}

  // Tries until it works. False if the store is closing or has failed.
  bool retry(const std::function<Status()>& attempt) { return repeat(attempt, true); }

  // The same, for work that no commit waits for.
  bool retry_housekeeping(const std::function<Status()>& attempt) { return repeat(attempt, false); }

  // Another writer has the bucket. Nothing more is committed here, or changed there.
  Failure fence();

  // The last failure of some work that has not succeeded since. What holds up commits comes first,
  // and a refusal before an outage.
  std::optional<LastError> last_error() const;

 private:
  bool repeat(const std::function<Status()>& attempt, bool holds_up_commits);

  Connection& connection_;
  Health& health_;
  mutable Mutex mutex_;
  std::map<const void*, LastError> last_errors_ GUARDED_BY(mutex_);  // One for each failing thread.
};

}  // namespace ckptfs::remote
