#pragma once

#include <chrono>
#include <memory>

#include "ckptfs/base/background_task.h"
#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/history/hooks.h"

namespace ckptfs::history {

class Budget;
class Clock;
class Evictor;
class Expiry;
class Holds;
class Thinner;
class Trash;
class TreePins;
class Versioner;
class VersionTriggers;
class Views;
class YieldingBytes;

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
  WallClock uptime = ckptfs::uptime;
  Handover* handover = &Handover::none();
  // For a read-only mount of a tree that changes. Each state of a file that this picks is an inode
  // of its own, so that a program that is loading one never gets bytes of the next.
  bool (*freezes)(const fs::Inode& file) = nullptr;
};

// The versions and snapshots of a volume's directories. docs/history.md is the manual. Thread-safe;
// it must outlive every handle, and the volume must outlive it.
class History {
 public:
  // What history adds to the filesystem's own transactions. `history` need not be constructed until
  // the first of them.
  static std::unique_ptr<fs::Observer> make_observer(History& history);

  // `listener` is first called once the history is started or used.
  History(const Backing& backing, Settings settings, const FilePolicy& files, Listener& listener);
  ~History();

  // Both do nothing without `background`. stop() also versions pending changes, on the last mount.
  void start();
  void stop();

  // Tells the background task that changes have been committed. Does not wait.
  void wake();
  // Frees some history for a write that lacks space. Returns false if nothing more is to be freed.
  bool make_room(uint64_t missing_bytes);
  // How many things have been given up for lack of space, since the start.
  uint64_t evictions() const;

  // The live tree, with `.ckptfs` in each directory.
  fs::Filesystem& filesystem();

  // Does what is due now: versions of settled directories, expiry and freeing. Returns
  // how long until more may be due without any further change, or kNever.
  Result<std::chrono::milliseconds> tick(const Cancellation& cancellation = Cancellation());

  // Drops the superseded saves that are over the budget, and keeps the disk's floor. Returns how
  // long until that should be done again.
  Result<std::chrono::milliseconds> keep_space(Progress& progress);
  // Does all of the above now, and frees what was dropped.
  Status free_garbage(const Cancellation& cancellation);

  TreePins& pins() { return *pins_; }
  Holds& holds() { return *holds_; }
  Versioner& versioner() { return *versioner_; }

 private:
  class Observer;
  friend class RequestContext;

  Result<bool> try_to_make_room(uint64_t missing_bytes);

  const Backing backing_;
  const Settings settings_;
  const FilePolicy files_;
  const std::unique_ptr<Clock> clock_;
  const std::unique_ptr<TreePins> pins_;
  const std::unique_ptr<Versioner> versioner_;
  const std::unique_ptr<VersionTriggers> triggers_;
  const std::unique_ptr<Thinner> thinner_;
  const std::unique_ptr<Trash> trash_;
  const std::unique_ptr<Expiry> expiry_;
  const std::unique_ptr<Budget> budget_;
  const std::unique_ptr<Evictor> evictor_;
  const std::unique_ptr<YieldingBytes> yielding_bytes_;
  const std::unique_ptr<Holds> holds_;
  const std::unique_ptr<Views> views_;
  const std::unique_ptr<fs::Filesystem> filesystem_;
  // Held throughout tick() and keep_space().
  Mutex ticking_;
  Mutex keeping_space_;
  Deadline freeing_due_ GUARDED_BY(ticking_);
  // Only make_room() uses it, one call at a time.
  Deadline pins_awaited_until_ = Deadline::min();
  Deadline budget_due_ GUARDED_BY(keeping_space_);
  std::atomic<bool> has_changed_ = true;
  BackgroundTask task_;
  BackgroundTask space_task_;
};

}  // namespace ckptfs::history
