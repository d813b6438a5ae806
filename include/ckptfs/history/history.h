#pragma once

#include <set>

#include "ckptfs/fs/volume.h"

namespace ckptfs::history {

struct Parts;

struct Settings {
  // Without it, nothing is versioned, expired or paired unless it is asked for.
  bool background = true;
  std::function<Timestamp()> clock = wall_time;
  fs::Processes* processes = &fs::system_processes();
  bool deltas = true;  // Without it, none is made; those that there are stay readable.
  // The versions of a directory that have to stay, whatever their number and age.
  using Needed = Result<std::set<uint64_t>>(Parts&, InodeId directory, bool space_is_short);
  std::function<Needed> needed_versions;
};

// The versions and snapshots of a volume's directories. docs/history.md is the manual. Thread-safe;
// it must outlive every handle, and the volume must outlive it.
class History {
 public:
  History(fs::Volume& volume, const Settings& settings);
  ~History();  // With `background`, it first cuts a version of all that has changed.

  // The live tree, with `.ckptfs` in each directory.
  fs::Filesystem& filesystem();

  // Does what is due now: versions of settled directories, expiry and freeing. Returns
  // how long until more may be due without any further change.
  Result<std::optional<std::chrono::milliseconds>> tick();

  // Stores older saves as deltas of newer ones now, rather than by and by. Returns the bytes saved.
  Result<uint64_t> finish_deltas(Progress& progress);

  // The files whose predecessors are waiting for that, up to 1,000.
  Result<size_t> unpaired_files();

  // Frees what dropped versions held, and what deleted files' directories still remember.
  Status free_garbage();

  Parts& parts() { return *parts_; }

 private:
  struct Background;

  Result<std::optional<std::chrono::milliseconds>> tick_among_peers();
  const std::unique_ptr<Parts> parts_;
  const std::unique_ptr<Background> background_;
};

}  // namespace ckptfs::history
