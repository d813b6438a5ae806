#pragma once

#include <variant>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/result.h"
#include "pin_table.h"

namespace ckptfs::store {

// A chunk that an open file or a content in memory refers to. A new one holds its bytes in the
// write buffer until a worker has found or made a place for them. Thread-safe.
class Chunk {
 public:
  using Parts = std::vector<SharedBytes>;
  struct Place {
    Digest digest;
    Pin pin;
    PackId awaited_pack;  // Set if the chunk is durable only once this pack is.
  };

  explicit Chunk(Parts parts) : state_(std::move(parts)) {}
  explicit Chunk(Place place) : state_(std::move(place)) {}

  std::variant<Parts, Place> state() const {
    Lock lock(mutex_);
    return state_;
  }

  // After a failure the chunk keeps its bytes, so that they can still be read.
  void settle(Result<Place> outcome) {
    Lock lock(mutex_);
    if (outcome) {
      state_ = std::move(*outcome);
    } else {
      failure_ = Failure(outcome.error());
    }
    settled_.notify_all();
  }

  bool is_placed() const {
    Lock lock(mutex_);
    return std::holds_alternative<Place>(state_);
  }

  Result<Place> wait_for_place() {
    Lock lock(mutex_);
    while (!std::holds_alternative<Place>(state_)) {
      TRY(failure_);
      settled_.wait(mutex_);
    }
    return std::get<Place>(state_);
  }

 private:
  mutable Mutex mutex_;
  Condition settled_;
  std::variant<Parts, Place> state_ GUARDED_BY(mutex_);
  Status failure_ GUARDED_BY(mutex_);
};

using ChunkPtr = std::shared_ptr<Chunk>;

}  // namespace ckptfs::store
