#pragma once

#include "ckptfs/base/background_task.h"
#include "pack_census.h"
#include "rebaser.h"
#include "repacker.h"
#include "store/write/ingest.h"

namespace ckptfs::store {

// Sweeps, rebases and repacks. A routine collection gives way to saves. Thread-safe.
class Collector {
 public:
  // While a Pause lives, routine collections rewrite nothing: packs are about to lose chunks.
  class Pause {
   public:
    explicit Pause(Collector& collector) : collector_(collector) { ++collector_.pauses_; }
    ~Pause() { --collector_.pauses_; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Collector& collector_;
  };

  // `wake` asks for another routine collection, after one has had to stop early.
  Collector(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader,
            const BlockPool& buffer, const Options& options, std::function<void()> wake);

  Result<Collected> collect(Progress& progress);
  Result<Collected> collect_routinely(Progress& progress);
  Result<Collected> simulate();  // Leaves out rebasing.
  // Removes retired packs before their time, until that many bytes are free. Returns the bytes.
  Result<uint64_t> give_up_retired(Retired reason, uint64_t bytes,
                                   const Cancellation& cancellation);

 private:
  Result<Collected> run(Repacker::Effort effort, Progress& progress);
  Result<bool> sweep_and_repack(Repacker::Effort effort, const std::function<bool()>& may_write,
                                Progress& progress, Collected& collected) REQUIRES(mutex_);
  Result<bool> add_parity(Repacker::Packs packs, Repacker::Effort effort,
                          const std::function<bool()>& may_write, Progress& progress,
                          Collected& collected) REQUIRES(mutex_);
  Status remove_due(const Cancellation& cancellation) REQUIRES(mutex_);
  bool has_room_to_rebase() const;

  const Backing backing_;
  Pins& pins_;
  Packer& packer_;

  const BlockPool& buffer_;
  const std::chrono::milliseconds longest_wait_;
  const std::function<void()> wake_;
  Mutex mutex_;  // One collection at a time.
  Rebaser rebaser_ GUARDED_BY(mutex_);
  Repacker repacker_ GUARDED_BY(mutex_);
  PackCensus census_ GUARDED_BY(mutex_);
  Deadline gives_way_until_ GUARDED_BY(mutex_) = Deadline::max();  // Set when a run stops early.

  std::atomic<int> pauses_ = 0;
};

}  // namespace ckptfs::store
