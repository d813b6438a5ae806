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

  // What the pool has beyond `size` is for the writes of those who then wait for room.
  WriteBuffer(const Backing& backing, BlockPool& pool, uint64_t size, Ingest& ingest,
              Packer& packer, Reclaim reclaim);

  // Waits only if the whole pool is in use, or the disk is full. The caller must hold no lock.
  Result<std::vector<BlockPool::Block>> take(size_t blocks);
  // Until then, take() ignores the disk's space: it serves bytes that the last process had
  // accepted.
  void start() { started_ = true; }
  // See Store.
  bool has_room();
  void wait_for_room(const Cancellation& cancellation, size_t writers);
  uint64_t size() const { return size_; }
  // Total time spent waiting, including calls that still are.
  double waited_seconds() const { return waiting_.seconds(); }

  Result<Capacity> capacity(uint64_t about_to_be_freed = 0) const;
  // The space in packs for what is accepted and not yet in a recorded one, and for `more` bytes.
  uint64_t promised_bytes(uint64_t more = 0) const;
  Status ensure_space(uint64_t bytes);

  // Whether `bytes` more fit right now, after evicting cached packs if that helps.
  bool make_room(uint64_t bytes);

  Registration register_holder(std::weak_ptr<Holder> holder);
  void unregister_holder(Registration registration);

 private:
  Result<std::vector<BlockPool::Block>> wait_for_memory(size_t blocks);
  bool is_admitted(uint64_t bytes);
  bool has_memory(Deadline deadline);
  Status wait_for_admission(uint64_t bytes);
  void force_out_partial_chunks();

  Result<bool> has_space(uint64_t bytes) const;
  bool reclaim(uint64_t bytes);

  const Backing backing_;
  BlockPool& pool_;
  const uint64_t size_;
  Ingest& ingest_;
  Packer& packer_;
  const Reclaim reclaim_;

  std::atomic<bool> started_ = false;
  Stopwatch waiting_;
  Mutex turn_;  // Writers wait in line, so that small writes cannot starve a large one.
  Mutex holders_mutex_;
  std::list<std::weak_ptr<Holder>> holders_ GUARDED_BY(holders_mutex_);
  SpaceKeeper space_keeper_;
};

}  // namespace ckptfs::store
