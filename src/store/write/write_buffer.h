#pragma once

#include <list>

#include "ckptfs/base/block_pool.h"
#include "ingest.h"
#include "space_keeper.h"
#include "stopwatch.h"

namespace ckptfs::store {

// The memory that written bytes wait in. It hands out blocks only while the disk has room for all
// that it holds, so nothing fails for lack of space after write() has returned. Thread-safe.
class WriteBuffer {
 public:
  static constexpr size_t kBlockSize = 128 * kKiB;
  // Disk space that data may not take, so that there is room for metadata and for repacking.
  static constexpr uint64_t kHeadroom = 64 * kMiB;

  // An open file that holds blocks while it waits for the rest of a chunk.
  class Holder {
   public:
    virtual ~Holder() = default;
    virtual void give_up_blocks() = 0;
  };
  using Registration = std::list<std::weak_ptr<Holder>>::iterator;

  // Frees disk space until no bytes are missing, or else returns false. Called with no lock held.
  using Missing = std::function<uint64_t()>;
  using Reclaim = std::function<bool(const Missing&)>;

  WriteBuffer(const Backing& backing, BlockPool& pool, Ingest& ingest, Packer& packer,
              Reclaim reclaim);

  // Waits for memory, and for the pack store to admit the bytes. The caller must hold no lock.
  Result<std::vector<BlockPool::Block>> take(size_t blocks);

  // Total time spent in take(), including calls that are still waiting.
  double waited_seconds() const { return waiting_.seconds(); }

  Result<Capacity> capacity() const;
  uint64_t promised_bytes() const;  // Accepted, and not yet in a recorded pack.
  Status ensure_space(uint64_t bytes);

  // Whether `bytes` more fit right now, after evicting cached packs if that helps.
  bool make_room(uint64_t bytes);

  Registration register_holder(std::weak_ptr<Holder> holder);
  void unregister_holder(Registration registration);

 private:
  Result<std::vector<BlockPool::Block>> wait_for_memory(size_t blocks);
  Status wait_for_admission(uint64_t bytes);
  void force_out_partial_chunks();

  Result<bool> has_space(uint64_t bytes) const;
  bool reclaim(uint64_t bytes);

  const Backing backing_;
  BlockPool& pool_;
  Ingest& ingest_;
  Packer& packer_;
  const Reclaim reclaim_;

  Stopwatch waiting_;
  Mutex turn_;  // Writers wait in line, so that small writes cannot starve a large one.
  Mutex holders_mutex_;
  std::list<std::weak_ptr<Holder>> holders_ GUARDED_BY(holders_mutex_);
  SpaceKeeper space_keeper_;
};

}  // namespace ckptfs::store
