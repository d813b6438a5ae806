#pragma once

#include "checkpoints/survey/survey.h"
#include "ckptfs/history/tree.h"

namespace ckptfs::checkpoints {

// A checkpoint, as one scan has found it.
struct Sighting {
  const Checkpoint& checkpoint;
  const Entry& directory;      // That it lies in.
  std::string directory_path;  // From the watched directory.
  bool is_the_watched = false;
  bool is_first = false;  // It had no earlier save to be compared with.
  // Orders checkpoints: when it was written, but no earlier than the lower steps of its series.
  Timestamp rank;

  std::string path() const {
    return is_the_watched ? "" : history::join_path(directory_path, checkpoint.load_path);
  }
};

// Finds the checkpoints in and below one path, again and again, with a user's permissions.
// Thread-safe; it holds no lock while it reads.
class Scanner {
 public:
  // Returns whether the checkpoint is to be looked at again, even if nothing changes.
  using Visit = std::function<Result<bool>(const Sighting&)>;

  // `path` is from the root, and need not exist. The user has opened `opened`, which is on it.
  Scanner(const Context& context, history::Access access, history::Path path, InodeId opened)
      : context_(context), access_(std::move(access)), path_(std::move(path)), opened_(opened) {}

  Status scan_all(const Visit& visit);
  // Leaves out old saves and old runs that show no sign of a change.
  Status scan_changes(const Visit& visit);
  // As scan_changes(), but only in the directory that has the entry at this path from the root.
  Status scan_towards(const history::Path& target, const Visit& visit);

  // When the checkpoint that had this path from the directory was written, if a version has it.
  Result<std::optional<Timestamp>> time_of_removed(const std::string& path) const;

  const history::Access& access() const { return access_; }

 private:
  struct Pass;
  // What is remembered of a directory with many saves.
  struct LongRun {
    std::vector<InodeId> children;  // Sorted.
    bool old_save_is_busy = false;
  };

  Status scan(Pass& pass);
  Result<bool> scan_directory(Pass& pass, const Entry& directory, const std::string& path,
                              size_t depth);
  Result<bool> scan_saves(Pass& pass, const Entry& directory, const std::string& path,
                          std::vector<Entry>& other_directories);
  Result<TreeId> head_if_quiet(Pass& pass, InodeId directory) const;
  bool is_a_long_run(const Entry& directory);
  bool is_idle(Pass& pass, const Entry& run);
  Result<std::vector<std::string>> changed_children(Pass& pass, InodeId directory,
                                                    const LongRun& before, LongRun& now);

  const Context context_;
  const history::Access access_;
  const history::Path path_;
  const InodeId opened_;
  Mutex mutex_;
  // scan_all() clears both.
  std::unordered_map<InodeId, LongRun> long_runs_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, TreeId> idle_heads_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::checkpoints
