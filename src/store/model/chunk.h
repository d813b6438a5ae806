#pragma once

#include <variant>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/element.h"
#include "ckptfs/base/result.h"
#include "ckptfs/kv/spool.h"
#include "pin_table.h"

namespace ckptfs::store {

// A chunk that an open file or an in-memory content refers to. A new chunk keeps its bytes in the
// write buffer until a worker has deduplicated or packed it. Thread-safe.
class Chunk {
 public:
  using Parts = std::vector<SharedBytes>;
  struct Location {
    Digest digest;
    Pin pin;
    PackId awaited_pack;  // Set if the chunk is durable only once this pack is.
  };

  // A copy in the spool, from before the chunk was durable.
  struct Spooled {
    kv::Spool::Piece piece;
    uint32_t plain_size = 0;  // Zero unless the copy is encoded.
  };

  Chunk(Parts parts, Element element) : element_(element), state_(std::move(parts)) {}
  explicit Chunk(Location place) : state_(std::move(place)) {}

  Element element() const { return element_; }

  // Runs `use` on the chunk's copy in the spool, one caller at a time.
  template <class Use>
  auto with_spooled(const Use& use) {
    Lock lock(spooling_);
    return use(spooled_);
  }

  std::variant<Parts, Location> state() const {
    Lock lock(mutex_);
    return state_;
  }

  // After a failure the chunk keeps its bytes, so that they can still be read.
  void set_location(Result<Location> outcome) {
    Lock lock(mutex_);
    CHECK(std::holds_alternative<Parts>(state_));
    if (outcome) {
      state_ = std::move(*outcome);
    } else {
      failure_ = Failure(outcome.error());
    }
    located_.notify_all();
  }

  bool has_location() const {
    Lock lock(mutex_);
    return std::holds_alternative<Location>(state_);
  }

  Result<Location> wait_for_location() {
    Lock lock(mutex_);
    while (!std::holds_alternative<Location>(state_)) {
      TRY(failure_);
      located_.wait(mutex_);
    }
    return std::get<Location>(state_);
  }

 private:
  const Element element_;
  Mutex spooling_;
  std::unique_ptr<Spooled> spooled_ GUARDED_BY(spooling_);
  mutable Mutex mutex_;
  Condition located_;
  std::variant<Parts, Location> state_ GUARDED_BY(mutex_);
  Status failure_ GUARDED_BY(mutex_);
};

using ChunkPtr = std::shared_ptr<Chunk>;

// The parts as one span, copied if they are not contiguous. Valid until this thread's next call.
Bytes gather(const Chunk::Parts& parts);

}  // namespace ckptfs::store
