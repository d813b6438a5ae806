#pragma once

#include "checkpoints/survey/survey.h"

namespace ckptfs::checkpoints {

// Records a series' last complete save just before a process changes it. That takes a survey of its
// directory, once for each save. Thread-safe.
class SaveRecorder {
 public:
  enum class Change {
    overwrite,
    removal,
    move,  // To a name under which it is still a checkpoint.
  };

  // Called about once for each save that is about to be overwritten or removed, with its place.
  // `ended` is its name, if the change shows that it is complete.
  using BeforeLoss = std::function<void(const fs::Place& place, const std::string& ended)>;

  SaveRecorder(const Context& context, history::Versioner& versioner, BeforeLoss before_loss)
      : context_(context), versioner_(versioner), before_loss_(std::move(before_loss)) {}

  // Returns what fs::SaveWatcher::before_overwrite() does. A failure is logged, and does not stop
  // the change: a damaged file must stay removable.
  bool before(Change change, WriterId writer, const fs::Inode& inode);

  void before_removing_pointer(WriterId writer, const fs::Place& place);

  // Clears the caches, which a healing makes stale.
  void forget();

 private:
  // Caches a file that a survey has covered, or a directory that is not a checkpoint.
  struct Seen {
    ContentId content;
    Timestamp written;
    Deadline until;
    bool for_removal_only = false;
    bool shard = false;
  };
  // Limits surveys of a directory: a few free ones per period, then more as changes earn them.
  struct Allowance {
    int surveys = 0;
    int64_t entries = 0;
    Deadline renewed_at;
  };
  // A series' newest complete save. Older ones can be removed without a survey.
  struct Newest {
    std::vector<uint64_t> order;
    Deadline until;
  };

  Result<bool> try_before(Change change, WriterId writer, const fs::Inode& inode) REQUIRES(mutex_);
  Result<bool> record(Change change, WriterId writer, const fs::Inode& inode,
                      const fs::Place& place) REQUIRES(mutex_);
  Status renew(InodeId directory, SaveRecord record, WriterId changer);
  bool may_list(InodeId directory) REQUIRES(mutex_);
  void charge(InodeId directory, uint64_t listed) REQUIRES(mutex_);
  Result<bool> is_superseded(const fs::Inode& inode) REQUIRES(mutex_);
  void remember(const Checkpoint& checkpoint, bool for_removal_only) REQUIRES(mutex_);

  const Context context_;
  history::Versioner& versioner_;
  const BeforeLoss before_loss_;
  Mutex mutex_;
  std::unordered_map<InodeId, Seen> seen_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, Allowance> allowances_ GUARDED_BY(mutex_);
  std::map<std::pair<InodeId, std::string>, Newest> newest_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::checkpoints
