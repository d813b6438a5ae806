#pragma once

#include "ckptfs/base/alarm.h"
#include "ingest.h"
#include "repacker.h"

namespace ckptfs::store {

// Decides when to sweep and repack: by itself a moment after something was let go, and on request.
// Thread-safe.
class Collector {
 public:
  // `found_at_open` are the packs that were there before this process wrote any.
  Collector(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader, Ingest& ingest,
            std::vector<PackId> found_at_open);

  // Collects whenever the alarm rings, until this is destroyed.
  void run_in_background(Alarm& alarm);
  ~Collector();

  Result<Collected> collect(Progress& progress);
  Result<Collected> rehearse();

 private:
  Result<Collected> run(Repacker::Effort effort, Progress& progress);
  Status remove_strays() REQUIRES(mutex_);

  const Backing backing_;
  Pins& pins_;
  Ingest& ingest_;
  Mutex mutex_;  // One collection at a time.
  Repacker repacker_ GUARDED_BY(mutex_);
  std::vector<PackId> possible_strays_ GUARDED_BY(mutex_);

  Alarm* alarm_ = nullptr;
  Progress background_;
  std::thread thread_;
};

}  // namespace ckptfs::store
