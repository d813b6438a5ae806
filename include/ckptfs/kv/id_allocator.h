#pragma once

#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

// Hands out numbers from 1 up that are never used again, even after a crash, by reserving them in
// durable ranges. Thread-safe. Do not call it inside a transaction of the same engine.
class IdAllocator {
 public:
  IdAllocator(Engine& engine, std::string_view counter, uint64_t range_size);

  Result<uint64_t> next();

  // No number above this one has ever been handed out.
  Result<uint64_t> highest_reserved();

  // Reserves every number up to `number`, for ids that a restored database has forgotten.
  Status skip_past(uint64_t number);

  // Reserves this many more, and returns the last.
  static Result<uint64_t> skip(Transaction& transaction, std::string_view counter, uint64_t count);

 private:
  Engine& engine_;
  const std::string counter_;
  const uint64_t range_size_;
  Mutex mutex_;
  uint64_t last_ GUARDED_BY(mutex_) = 0;
  uint64_t range_end_ GUARDED_BY(mutex_) = 0;
};

}  // namespace ckptfs::kv
