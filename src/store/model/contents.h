#pragma once

#include <deque>
#include <unordered_map>

#include "store/pack/packer.h"
#include "store/write/ingest.h"
#include "stored_content.h"

namespace ckptfs::store {

// Creates and opens contents. A new content is usable at once, and is recorded in creation order
// when its chunks are durable. make() blocks while too many extents are unrecorded. Thread-safe.
class Contents {
 public:
  Contents(const Backing& backing, Pins& pins, Packer& packer, Ingest& ingest, Spooler& spooler,
           std::chrono::milliseconds linger);
  ~Contents();  // Drains first.

  Result<PagePtr> make(uint64_t size, ExtentMap extents);
  // For one that the last process made.
  PagePtr make_as(ContentId id, uint64_t size, ExtentMap extents);
  Result<PagePtr> open(ContentId id);
  Result<StoredContent::Extents> load_extents(ContentId id);
  StoredContent::Extents unrecorded_extents(ContentId id);  // Null once it is recorded.

  // Pins a recorded chunk. The caller must keep it from being collected during the call.
  ChunkPtr chunk(const Digest& digest);

  // Swaps the extents of two recorded contents that hold the same bytes.
  Status exchange(ContentId first, ContentId second);

  // These do nothing for a content that is recorded.
  void hurry(const StoredContent& content);
  Status keep(StoredContent& content);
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
  Spooler& spooler_;
  const std::chrono::milliseconds linger_;
  kv::IdAllocator ids_;

  Mutex mutex_;
  Condition work_;
  Condition progress_;
  std::deque<Waiting> waiting_ GUARDED_BY(mutex_);
  std::unordered_map<ContentId, uint64_t> sequences_ GUARDED_BY(mutex_);  // By id.
  size_t waiting_extents_ GUARDED_BY(mutex_) = 0;
  uint64_t made_ GUARDED_BY(mutex_) = 0;
  uint64_t hurried_ GUARDED_BY(mutex_) = 0;
  uint64_t recorded_ GUARDED_BY(mutex_) = 0;
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace ckptfs::store
