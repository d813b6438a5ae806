#pragma once

#include <map>

#include "ckptfs/checkpoints/watch.h"
#include "ckptfs/kv/upload_position.h"

namespace ckptfs::checkpoints {

// One action that auto-heal took.
struct AutoHealEvent {
  Timestamp time;
  uid_t owner = 0;  // Of the directory that was healed.
  std::string action;
  std::string path;  // From the root.
  std::string reason;
};

struct AutoHealEvents {
  static constexpr size_t kMaxKept = 32;

  uint64_t count = 0;  // Since mounting.
  std::vector<AutoHealEvent> newest;
};

// Given keys of inodes and directory entries. Thread-safe.
using UploadProbe = std::function<kv::UploadPosition(const std::vector<std::string>& keys)>;

// In either direction, since the clock may have been set back.
double seconds_from_now(Timestamp time);

struct Options {
  // If false, no writer is watched, and files are paired for deltas only on request.
  bool background = true;
  bool auto_heal = false;
  bool deltas = true;  // If false, no new deltas are made; existing ones stay readable.
  fs::Processes* processes = &fs::system_processes();
  Handover* handover = &Handover::none();
  // How long the tree is known to have gone on since that time. A follower's lags the clock.
  std::function<double(Timestamp)> seconds_since = seconds_from_now;
  UploadProbe uploads;                        // Empty if the store has no bucket.
  std::function<void()> before_loss = [] {};  // Runs before a save is overwritten or removed.
};

class AutoHealer;
class AutoHealLog;
class FileStates;
class Pairing;
class SaveRecorder;
class Watches;
class Writers;
struct Context;

// Records the saves in a volume, undoes those that fail, and pairs their files for deltas.
// docs/checkpoints.md is the manual. Thread-safe; it must outlive every handle, and the history
// must outlive it.
class Checkpoints {
 public:
  // Callbacks for the lower modules, which are constructed first. `checkpoints` need not be
  // constructed until the first callback.
  static std::unique_ptr<fs::SaveWatcher> make_watcher(Checkpoints& checkpoints);
  static std::unique_ptr<history::Listener> make_history_listener(Checkpoints& checkpoints);

  Checkpoints(const history::Backing& backing, history::History& history, const Options& options);
  ~Checkpoints();

  // Without `background`, these concern only watches.
  void start();
  void stop();

  // The commands. Each acts with the caller's permissions.

  // Lists the checkpoints in and below the directory, each series oldest first.
  Status list(const history::Request& request,
              const std::function<void(const CheckpointInfo&)>& found, bool with_stats = false);
  Result<Latest> latest(const history::Request& request, const LatestOptions& options);
  Result<Thinned> thin(const history::Request& request, const ThinOptions& options);
  // The latest checkpoint in each version of the directory that has one, by version number.
  Result<std::map<uint64_t, std::string>> latest_of_versions(const history::Request& request);
  Result<Healed> heal(const history::Request& request,
                      const std::function<void(const Healing&)>& done);
  // Puts back the paths that a healing changed, unless any has been changed again.
  Status undo_healing(const history::Request& request, uint64_t number,
                      const history::OnDifference& made);

  // The request's directory need not exist yet.
  Result<std::shared_ptr<Watch>> watch(const history::Request& request,
                                       const WatchOptions& options);
  // Queues for each watch whatever has become complete. For whoever changes records other than
  // through the filesystem: call it before a file is removed or replaced, with no lock held. Waits
  // for no verdict, and costs nothing if there is no watch. `losing` are those files, sorted.
  void update_watches(std::span<const InodeId> losing = {});
  // For a write that lacks space: gives up removed checkpoints that watches have only queued.
  // Returns whether there were any.
  bool make_room(uint64_t missing_bytes);

  // Every checkpoint in the store, with its files. Waits for no verdict.
  Result<std::vector<CheckpointFiles>> inventory();

  // For a process that copies files into the store: says whose its own changes are from now on.
  // A job's saves are judged as on a mount, and copies are never healed.
  enum class Author { job, copier };
  Status write_as(Author author);
  // Says that this job has gone on from the save that has the file, so that the save has ended.
  void confirm_save_of(const fs::Inode& file);
  // Ends the job that write_as() began, and waits for auto-heal.
  void end_job(bool succeeded);

  // Whether a file was left open or interrupted, or is of a judged format and not whole.
  Result<bool> is_torn(const fs::Inode& file);

  bool heals_by_itself() const { return options_.auto_heal && options_.background; }
  AutoHealEvents auto_heal_events() const;

  // Stores older saves as deltas of newer ones now, not in the background. Returns the bytes saved.
  Result<uint64_t> finish_deltas(Progress& progress);
  // How many files still wait to be paired for deltas. Stops counting at 1,000.
  Result<size_t> unpaired_files();

 private:
  class Watcher;
  class HistoryListener;

  const Options options_;
  kv::Coordinator& coordinator_;
  const std::unique_ptr<Writers> writers_;
  const std::unique_ptr<FileStates> files_;
  const std::unique_ptr<const Context> context_;
  const std::unique_ptr<Watches> watches_;
  const std::unique_ptr<SaveRecorder> recorder_;
  const std::unique_ptr<AutoHealLog> log_;
  const std::unique_ptr<Pairing> pairing_;
  std::unique_ptr<AutoHealer> auto_healer_;  // Between start() and stop().
};

}  // namespace ckptfs::checkpoints
