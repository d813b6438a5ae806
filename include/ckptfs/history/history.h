#pragma once

#include <chrono>
#include <memory>

#include "ckptfs/base/background_task.h"
#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/history/hooks.h"

namespace ckptfs::history {

class Expiry;
class TreePins;
class Versioner;
class VersionTriggers;
class Views;

// All must outlive the history.
struct Backing {
  kv::Engine& engine;
  kv::Coordinator& coordinator;
  store::Store& store;
  fs::LiveFilesystem& live;
};

struct Settings {
  // If false, versions are made and expired only on request.
  bool background = true;
  WallClock clock = wall_time;
  fs::Processes* processes = &fs::system_processes();
  std::chrono::milliseconds freeing_interval{0};  // Minimum time between passes that free trees.
};

// What history adds to the filesystem's own transactions.
std::unique_ptr<fs::Observer> make_observer(const Settings& settings);

// The versions and snapshots of a volume's directories. docs/history.md is the manual. Thread-safe;
// it must outlive every handle, and the volume must outlive it.
class History {
 public:
  // `listener` is first called once the history is started or used.
  History(const Backing& backing, Settings settings, const FilePolicy& files, Listener& listener);
  ~History();

  // Both do nothing without `background`. stop() also versions pending changes, on the last mount.
  void start();
  void stop();

  // Tells the background task that changes have been committed. Does not wait.
  void wake();
  // Frees some history because space is short. Returns false if nothing more can be freed.
  bool release_something();

  // The live tree, with `.ckptfs` in each directory.
  fs::Filesystem& filesystem();

  // Does what is due now: versions of settled directories, expiry and freeing. Returns
  // how long until more may be due without any further change, or kNever.
  Result<std::chrono::milliseconds> tick(const Cancellation& cancellation = Cancellation());

  // Frees the trees of dropped versions, and deleted files that unversioned heads still hold.
  Status free_garbage(const Cancellation& cancellation);

  TreePins& pins() { return *pins_; }
  Versioner& versioner() { return *versioner_; }

 private:
  friend class RequestContext;

  Result<bool> try_to_release();

  const Backing backing_;
  const Settings settings_;
  const FilePolicy files_;
  const std::unique_ptr<TreePins> pins_;
  const std::unique_ptr<Versioner> versioner_;
  const std::unique_ptr<VersionTriggers> triggers_;
  const std::unique_ptr<Expiry> expiry_;
  const std::unique_ptr<Views> views_;
  const std::unique_ptr<fs::Filesystem> filesystem_;
  Deadline freeing_due_;  // Only tick() uses it.
  Deadline pins_awaited_until_ =
      Deadline::min();  // Only release_something() uses it, one call at a time.
  BackgroundTask task_;
};

}  // namespace ckptfs::history
