#pragma once

#include <set>
#include <unordered_map>

#include "ckptfs/base/block_pool.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/kv/id_allocator.h"
#include "ckptfs/store/store.h"
#include "pack_format.h"
#include "store/model/pin_table.h"

namespace ckptfs::store {

// Gathers encoded chunks into packs, writes each while it fills, and records its chunks once it is
// durable. Thread-safe.
class Packer {
 public:
  struct Addition {
    Digest digest;
    Pin pin;
    ChunkForm form;  // add() sets the offset.
    Bytes stored;
    // The record to replace, if it is unchanged when the pack is recorded. Without this, a chunk
    // that is already stored keeps its location, unless that copy is damaged or a delta.
    std::optional<ChunkRecord> replaces;
  };

  // A chunk that was added without `replaces`, and is not yet recorded.
  struct Staged {
    ChunkRecord record;
    SharedBytes stored;  // Empty once its pack is durable.
  };

  // `memory` has a block for each pack in memory.
  Packer(const Backing& backing, kv::IdAllocator& ids, std::unique_ptr<BlockPool> memory,
         size_t packs_per_record, std::function<void()> on_recorded);
  ~Packer();

  // Waits while all packs in memory are full. Returns the pack that holds the chunk.
  Result<PackId> add(Addition addition);

  // Call this before reading the chunk's record: a chunk moves from here to the database.
  std::optional<Staged> find(const Digest& digest) const;

  // Closes these packs, full or not, and waits until they are durable and recorded.
  Status finish(const std::set<PackId>& packs);
  Status finish_all();

  void trim() { memory_->trim(); }

  uint64_t unrecorded_bytes() const { return unrecorded_bytes_; }
  std::set<PackId> unrecorded() const;

 private:
  struct Pack;
  struct Member {
    std::shared_ptr<Pack> pack;
    ChunkForm form;
  };

  std::optional<PackId> try_add(Addition& addition) REQUIRES(mutex_);
  Status open_pack() REQUIRES(add_mutex_);
  void close_pack() REQUIRES(mutex_);
  Status write_pack(Pack& pack);
  std::vector<std::shared_ptr<Pack>> take_due();
  void record_due();
  Status record(kv::Transaction& transaction, const Pack& pack);
  void write_out(const std::shared_ptr<Pack>& pack);

  const Backing backing_;
  kv::IdAllocator& ids_;
  const std::unique_ptr<BlockPool> memory_;
  const size_t packs_per_record_;
  const std::function<void()> on_recorded_;

  Mutex add_mutex_;  // Held while waiting for a pack's memory.
  mutable Mutex mutex_;
  Condition grown_;
  Condition recorded_;
  std::shared_ptr<Pack> open_ GUARDED_BY(mutex_);
  std::unordered_map<Digest, Member> staged_ GUARDED_BY(mutex_);
  std::set<PackId> unrecorded_ GUARDED_BY(mutex_);
  // Subsets of unrecorded_: packs that someone waits for, packs being written, and durable packs.
  std::set<PackId> awaited_ GUARDED_BY(mutex_);
  std::set<PackId> writing_ GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Pack>> written_ GUARDED_BY(mutex_);
  std::atomic<uint64_t> unrecorded_bytes_ = 0;
  ThreadPool writers_;
};

}  // namespace ckptfs::store
