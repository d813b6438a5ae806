#pragma once

#include <set>

#include "ckptfs/fs/live_filesystem.h"

namespace ckptfs::history {

struct Parts;

// All must outlive the history.
struct Backing {
  kv::Engine& engine;
  kv::Coordinator& coordinator;
  store::Store& store;
  fs::LiveFilesystem& live;
};

struct Settings {
  // Without it, nothing is versioned, expired or paired unless it is asked for.
  bool background = true;
  std::function<Timestamp()> clock = wall_time;
  fs::Processes* processes = &fs::system_processes();
  bool deltas = true;  // Without it, none is made; those that there are stay readable.
  std::chrono::milliseconds freeing_interval{0};  // The least time between two freeings of trees.
  // The versions of a directory that have to stay, whatever their number and age.
  using Needed = Result<std::set<uint64_t>>(Parts&, InodeId directory, bool space_is_short);
  std::function<Needed> needed_versions;
};

// What history adds to the filesystem's own transactions.
std::unique_ptr<fs::Observer> make_observer(const Settings& settings);

// The versions and snapshots of a volume's directories. docs/history.md is the manual. Thread-safe;
// it must outlive every handle, and the volume must outlive it.
class History {
 public:
  History(const Backing& backing, const Settings& settings);
  ~History();

  // These do nothing without `background`. The second also cuts a version of all that has changed.
  void start();
  void stop();

  // Changes have been committed. Does not wait.
  void wake();
  // Space is short. Returns false if there is nothing left to give up.
  bool release_something();

  // The live tree, with `.ckptfs` in each directory.
  fs::Filesystem& filesystem();

  // Does what is due now: versions of settled directories, expiry and freeing. Returns
  // how long until more may be due without any further change, or kNever.
  Result<std::chrono::milliseconds> tick(const Cancellation& cancellation = Cancellation());

  // Stores older saves as deltas of newer ones now, rather than by and by. Returns the bytes saved.
  Result<uint64_t> finish_deltas(Progress& progress);

  // The files whose predecessors are waiting for that, up to 1,000.
  Result<size_t> unpaired_files();

  // Frees what dropped versions held, and what deleted files' directories still remember.
  Status free_garbage(const Cancellation& cancellation);

  Parts& parts() { return *parts_; }

 private:
  struct Background;

  const std::unique_ptr<Parts> parts_;
  const std::unique_ptr<Background> background_;
};

}  // namespace ckptfs::history
