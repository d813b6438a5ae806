#pragma once

#include <map>

#include "ckptfs/base/health.h"
#include "ckptfs/remote/connection.h"

namespace ckptfs::remote {

// Retries changes to the bucket through any outage, and remembers what is holding them up.
// Thread-safe.
class RetryLoop {
 public:
  struct LastError {
    Error error;
    Deadline seen;
    bool holds_up_commits = true;
  };

  RetryLoop(Connection& connection, Health& health) : connection_(connection), health_(health) {}

  // Retries until the attempt succeeds. False if the store is closing or has failed.
  bool retry(const std::function<Status()>& attempt) { return repeat(attempt, true); }

  // Like retry(), for work that no commit waits for.
  bool retry_housekeeping(const std::function<Status()>& attempt) { return repeat(attempt, false); }

  // Call when another writer has taken the bucket. Stops all further commits and uploads.
  Failure fence();

  // The worst current error: one that blocks commits ranks first, then a refusal before an outage.
  std::optional<LastError> last_error() const;

 private:
  bool repeat(const std::function<Status()>& attempt, bool holds_up_commits);

  Connection& connection_;
  Health& health_;
  mutable Mutex mutex_;
  std::map<const void*, LastError> last_errors_ GUARDED_BY(mutex_);  // One for each failing thread.
};

}  // namespace ckptfs::remote
