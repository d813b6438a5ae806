#pragma once

#include "ckptfs/base/alarm.h"
#include "rebaser.h"
#include "repacker.h"
#include "store/write/ingest.h"
#include "strays.h"

namespace ckptfs::store {

// Decides when to sweep, rebase and repack: by itself a moment after something was let go, and on
// request. Thread-safe.
class Collector {
 public:
  // While one lives, routine collections rewrite nothing: packs are about to lose more chunks.
  class Pause {
   public:
    explicit Pause(Collector& collector) : collector_(collector) { ++collector_.pauses_; }
    ~Pause() { --collector_.pauses_; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Collector& collector_;
  };

  // `found_at_open` are the packs that were there before this process wrote any.
  Collector(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader, Ingest& ingest,
            const BlockPool& buffer, std::vector<PackId> found_at_open);

  // Collects whenever the alarm rings, until this is destroyed.
  void run_in_background(Alarm& alarm);
  ~Collector();

  Result<Collected> collect(Progress& progress);
  Result<Collected> collect_routinely(Progress& progress);
  Result<Collected> simulate();  // It does not foresee rebasing.

 private:
  Result<Collected> run(Repacker::Effort effort, Progress& progress);
  Result<bool> sweep_and_repack(Repacker::Effort effort, const std::function<bool()>& may_write,
                                Progress& progress, Collected& collected) REQUIRES(mutex_);
  bool has_room_to_rebase() const;

  const Backing backing_;
  Pins& pins_;
  Packer& packer_;
  Ingest& ingest_;
  const BlockPool& buffer_;
  Mutex mutex_;  // One collection at a time.
  Rebaser rebaser_ GUARDED_BY(mutex_);
  Repacker repacker_ GUARDED_BY(mutex_);
  Strays strays_ GUARDED_BY(mutex_);

  std::atomic<int> pauses_ = 0;
  Alarm* alarm_ = nullptr;
  Progress background_;
  std::thread thread_;
};

}  // namespace ckptfs::store
