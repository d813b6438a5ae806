#pragma once

#include "ckptfs/base/element.h"
#include "store/model/chunk.h"
#include "store/pack/packer.h"
#include "store/spool/spooler.h"

namespace ckptfs::store {

// The workers that hash new chunks, look for duplicates, and encode the rest into packs.
// Thread-safe.
class Ingest {
 public:
  // The write buffer bounds the queue's bytes; this bounds it when the chunks are tiny.
  static constexpr size_t kMaxQueuedChunks = 1 << 16;

  Ingest(const Backing& backing, Pins& pins, Packer& packer, Spooler& spooler);

  ChunkPtr submit(Chunk::Parts parts, Element element);
  // Like submit(), but synchronous, for background work such as re-chunking.
  Result<ChunkPtr> store_now(const Chunk::Parts& parts, Element element);

  // Briefly leaves one core free, so that an active writer does not queue behind the workers.
  // Priorities cannot do this, since they count only within the daemon's scheduling group.
  void spare_a_core();
  void use_all_cores() { workers_.limit(0, {}); }

  // Whether a file's last few bytes may go into its record. The database needs up to twice their
  // size while it compacts, and frees them only then, so on a nearly full disk they go into a pack.
  bool may_inline() const {
    constexpr uint64_t kAmpleBytes = 512 * kMiB;
    return backing_.packs.costs().evicts ||
           backing_.packs.capacity().value_or(Capacity()).available_bytes >= kAmpleBytes;
  }

  bool is_idle() const { return workers_.unfinished() == 0; }
  void wait_until_idle(Deadline deadline) { workers_.wait_until_at_most(0, deadline); }
  uint64_t ingested_bytes() const { return ingested_bytes_; }
  uint64_t duplicate_bytes() const { return duplicate_bytes_; }
  uint64_t compression_saved_bytes() const { return compression_saved_bytes_; }

 private:
  void process(Chunk& chunk);
  Result<bool> is_reusable(const Digest& digest, const ChunkRecord& record);
  Result<Chunk::Location> place(Bytes plain, Element element);

  const Backing backing_;
  Pins& pins_;
  Packer& packer_;
  Spooler& spooler_;
  std::atomic<uint64_t> ingested_bytes_ = 0;
  std::atomic<uint64_t> duplicate_bytes_ = 0;
  std::atomic<uint64_t> compression_saved_bytes_ = 0;
  const unsigned cores_ = usable_cores();
  ThreadPool workers_;
};

}  // namespace ckptfs::store
