#pragma once

#include <atomic>
#include <optional>

#include "ckptfs/base/mutex.h"
#include "ckptfs/base/result.h"

namespace ckptfs {

// Latches the first failure to make something durable. What the disk holds is unknown from then
// on, so nothing more may be committed or collected. Thread-safe.
class Health {
 public:
  // For a store whose failures are a server's, and which is opened anew once that answers.
  void expect_to_pass() { passes_ = true; }

  void report(const Error& error);
  Status check() const;
  std::string cause() const;

 private:
  const char* until() const;

  std::atomic<bool> failed_ = false;
  std::atomic<bool> passes_ = false;
  mutable Mutex mutex_;
  std::string cause_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs
