#pragma once

#include <thread>

#include "ckptfs/base/background_task.h"
#include "ckptfs/kv/coordinator.h"
#include "ckptfs/store/store.h"
#include "relatives.h"

namespace ckptfs::checkpoints {

// Finds each new save's predecessor, and has the store encode that as deltas. Then turns to
// relatives outside the series. Thread-safe.
class Pairing {
 public:
  Pairing(kv::Engine& engine, store::Store& store, kv::Coordinator& coordinator, Writers& writers)
      : engine_(engine),
        store_(store),
        coordinator_(coordinator),
        relatives_(engine, store, writers) {}

  void start() {
    wake();
    task_.start();
  }
  void stop() { task_.stop(); }  // Unfinished work resumes at the next start.

  // Call after adding a file to a series, or marking a directory as moved.
  void wake() {
    woken_ = true;
    task_.wake();
  }

  // In the transaction that records the file in a version.
  Status add(kv::Transaction& transaction, history::Ancestry& ancestry, const fs::Inode& file);
  // Queues a renamed directory's files. After a failure or a crash, their deltas wait for `gc`.
  void renamed_to(const fs::Place& place);
  // Looks at the whole tree, and pairs all that it can, now. Returns the bytes saved.
  Result<uint64_t> finish(Progress& progress);

 private:
  Status pair_in_background(const Cancellation& stop);
  Status pair_all(Progress& progress) REQUIRES(mutex_);
  Result<uint64_t> serve(const Unpaired& unpaired, store::Pace pace, Progress& progress)
      REQUIRES(mutex_);
  Result<uint64_t> pair(const Unpaired& unpaired, store::Pace pace, Progress& progress);
  Status pair_again_those_after(const SeriesFile& save, std::span<const SeriesFile> later);
  std::optional<Timestamp> modified_if_live(const SeriesFile& save);
  Result<std::vector<SeriesFile>> nearest(const SeriesFile& save,
                                          std::span<const SeriesFile> others);
  Status drop_if_gone(std::span<const SeriesFile> saves);

  kv::Engine& engine_;
  store::Store& store_;
  kv::Coordinator& coordinator_;
  std::atomic<int> finishers_ = 0;  // Waiting finish() calls; the task yields to them.
  Mutex mutex_;                     // One pass at a time.
  Relatives relatives_ GUARDED_BY(mutex_);
  // Where to resume the scan, so that it need not step over the tombstones of finished saves.
  ContentId served_below_;
  std::atomic<bool> woken_ = false;
  BackgroundTask task_{"deltas", std::chrono::seconds(1),
                       [this](Progress& stop) { return pair_in_background(stop); }};
};

}  // namespace ckptfs::checkpoints
