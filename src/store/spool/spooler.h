#pragma once

#include <deque>

#include "spooled_content.h"
#include "store/model/stored_content.h"
#include "store/pack/packer.h"

namespace ckptfs::store {

// Copies to the spool what a content needs and no recorded pack has. Most of that is done while the
// file is being written, so that its close has little left. Thread-safe.
class Spooler {
 public:
  Spooler(const Backing& backing, const BlockPool& buffer, uint64_t buffer_size, Packer& packer);

  // For each new chunk.
  void note(const ChunkPtr& chunk);
  // Fails if the spool is off or the disk is short of room.
  Status spool(StoredContent& content, const ExtentMap& extents);
  // Stops copying ahead, until a large content has to be spooled after all.
  void expect_syncs() { expects_syncs_ = true; }
  // The workers call this before each chunk, since a close waits for it and not for them. A thread
  // of its own would take the writer's core, and so helps only when they fall behind.
  void spool_ahead();
  // Lets go of the copies of chunks that have become durable.
  void release_durable();

 private:
  bool wants_to_spool_ahead() const;

  Result<std::optional<Chunk::Spooled>> spool(const ChunkPtr& chunk);
  Result<kv::Spool::Piece> put(Bytes bytes);
  bool is_durable(const Chunk& chunk) const;

  const Backing backing_;
  const BlockPool& buffer_;
  const uint64_t buffer_size_;
  Packer& packer_;
  std::atomic<bool> expects_syncs_ = false;

  Mutex mutex_;
  // Both are oldest first, and about as long as the workers' queue.
  std::deque<std::weak_ptr<Chunk>> unspooled_ GUARDED_BY(mutex_);
  std::deque<std::weak_ptr<Chunk>> spooled_ GUARDED_BY(mutex_);
  Deadline taken_at_ GUARDED_BY(mutex_);  // From `unspooled_`.
  BackgroundTask ahead_;
  BackgroundTask release_;
};

}  // namespace ckptfs::store
