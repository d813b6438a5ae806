#pragma once

#include <unordered_set>

#include "ckptfs/base/spare_cpu.h"
#include "matching.h"
#include "rewriter.h"
#include "store/gc/collector.h"
#include "trial.h"

namespace ckptfs::store {

// Turns one file's chunks into deltas of another's. Thread-safe.
class DeltaEncoder {
 public:
  DeltaEncoder(const Backing& backing, const FileServices& services, Pins& pins, Packer& packer,
               ChunkLoader& loader, Collector& collector, std::chrono::milliseconds batch_wait);

  // See Store.
  Result<uint64_t> encode_deltas(DeltaJob saves, Pace pace, Progress& progress);
  Result<uint64_t> encode_relatives(const RelativesJob& job, Pace pace, Progress& progress);
  Result<std::vector<Features>> features_of(const SavedFile& file, Pace pace, Progress& progress);
  Result<bool> is_mostly_whole(const ContentPtr& content) const;

 private:
  static Result<std::unordered_set<Digest>> chunks_of(std::span<const ContentPtr> contents);
  // False if deltas need cached packs and part of the content is not cached.
  Result<bool> is_at_hand(const ContentPtr& content) const;
  Result<bool> gains_enough(const std::vector<Match>& matches, const Trial& trial) const;
  Result<FileMap> map_of(const SavedFile& file) {
    return FileMap::of(services_.cache, own_load_, file);
  }
  Status line_up(const SavedFile& file, FileMap& map, Pace pace, Progress& progress)
      REQUIRES(mutex_);
  Result<uint64_t> make_deltas(const std::vector<Match>& matches,
                               std::array<ContentId, 2> wanted_by, Pace pace, Progress& progress)
      REQUIRES(mutex_);
  Status wait_for_turn(Pace pace, Progress& progress) REQUIRES(mutex_);
  bool has_room(uint64_t extra = 0) const;

  const Backing backing_;
  LoadGauge own_load_;  // Counts the encoder's own reads, so it does not yield to itself.
  const FileServices services_;
  Collector& collector_;
  const std::chrono::milliseconds batch_wait_;
  Rewriter rewriter_;
  ThreadPool workers_;

  Mutex mutex_;  // One job at a time.

  std::chrono::milliseconds waited_ GUARDED_BY(mutex_){0};  // Since the last collection.
};

}  // namespace ckptfs::store
