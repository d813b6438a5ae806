#pragma once

#include "ckptfs/store/store.h"
#include "feature_index.h"
#include "running_saves.h"

namespace ckptfs::checkpoints {

// Has the store encode the files that their series leave whole against related files anywhere. Not
// thread-safe.
class Relatives {
 public:
  Relatives(kv::Engine& engine, store::Store& store, Writers& writers)
      : engine_(engine), store_(store), writers_(writers) {}

  struct Outcome {
    uint64_t saved_bytes = 0;
    bool has_more = false;          // The queue was too long for one pass.
    std::optional<Deadline> again;  // When to come back for the files that are left.
  };

  // Call it once the series are paired. It stops between two files if `gives_way` says so.
  Result<Outcome> serve(store::Pace pace, Progress& progress,
                        const std::function<bool()>& gives_way);
  Status tidy(Progress& progress) { return tidy_index(engine_, remembering_is_gone(), progress); }

 private:
  struct Live {
    SeriesFile file;
    fs::Inode inode;
  };

  Result<std::optional<Live>> find_live(const SeriesKey& key);
  IsGone remembering_is_gone();
  Result<bool> is_worth_relating(const Live& live);
  Result<std::vector<Live>> load_queue(Progress& progress);
  Result<std::vector<store::ContentPtr>> hold_back(std::span<const Live> queue,
                                                   std::span<const Standing> standings);
  bool may_depend(const fs::Inode& target, const fs::Inode& base) const;
  Result<uint64_t> relate(const Live& own, bool stays_whole, std::vector<store::ContentPtr> spared,
                          store::Pace pace, Progress& progress);

  kv::Engine& engine_;
  store::Store& store_;
  Writers& writers_;
  bool has_queued_old_files_ = false;
  Deadline next_look_;
};

}  // namespace ckptfs::checkpoints
