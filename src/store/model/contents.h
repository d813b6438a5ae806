#pragma once

#include <deque>
#include <unordered_map>

#include "store/pack/packer.h"
#include "store/write/ingest.h"
#include "stored_content.h"

namespace ckptfs::store {

// Makes and opens contents. New ones are usable at once, and recorded in the order made, each when
// its chunks are durable. Making one waits while many extents do. Thread-safe.
class Contents {
 public:
  Contents(const Backing& backing, Pins& pins, Packer& packer, Ingest& ingest,
           std::chrono::milliseconds linger);
  ~Contents();  // Drains first.

  Result<PagePtr> make(uint64_t size, ExtentMap extents);
  Result<PagePtr> open(ContentId id);
  Result<StoredContent::Extents> load_extents(ContentId id);
  StoredContent::Extents unrecorded_extents(ContentId id);  // Null once it is recorded.

  // Pins a chunk that has a record, and that something keeps meanwhile.
  ChunkPtr chunk(const Digest& digest);

  // Gives each of two recorded contents, which hold the same bytes, the other's extents.
  Status exchange(ContentId first, ContentId second);

  // These do nothing for a content that is recorded.
  void hurry(ContentId id);
  Status wait_for(ContentId id);

  Status drain();

 private:
  struct Waiting {
    PagePtr content;
    StoredContent::Extents extents;
    uint64_t sequence = 0;
    Deadline due;
  };

  Result<StoredContent::Extents> pin_extents(std::string_view record);
  void record_forever();
  std::vector<Waiting> next_batch();
  Status record(const std::vector<Waiting>& batch);
  Status wait_for_sequence(uint64_t sequence) REQUIRES(mutex_);

  const Backing backing_;
  Pins& pins_;
  Packer& packer_;
  Ingest& ingest_;
  const std::chrono::milliseconds linger_;
  kv::IdAllocator ids_;

  Mutex mutex_;
  Condition work_;
  Condition progress_;
  std::deque<Waiting> waiting_ GUARDED_BY(mutex_);
  std::unordered_map<ContentId, uint64_t> sequences_ GUARDED_BY(mutex_);  // Of those waiting.
  size_t waiting_extents_ GUARDED_BY(mutex_) = 0;
  uint64_t made_ GUARDED_BY(mutex_) = 0;
  uint64_t hurried_ GUARDED_BY(mutex_) = 0;
  uint64_t recorded_ GUARDED_BY(mutex_) = 0;
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace ckptfs::store
