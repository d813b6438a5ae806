#pragma once

#include "ckptfs/history/history.h"

namespace ckptfs::checkpoints {

// What the daemon did by itself.
struct Act {
  Timestamp time;
  uid_t owner = 0;  // Of the directory that it was done in.
  std::string action;
  std::string path;  // From the root.
  std::string reason;
};

struct Acts {
  static constexpr size_t kMaxKept = 32;

  uint64_t count = 0;  // Since mounting.
  std::vector<Act> newest;
};

// Records the saves in a volume and undoes those that fail, on top of the volume's history.
// docs/checkpoints.md is the manual. Thread-safe; it must outlive every handle, and the volume must
// outlive it.
class Checkpoints {
 public:
  struct Parts;

  // Without `settings.background`, no writer is watched.
  Checkpoints(const history::Backing& backing, const history::Settings& settings, bool auto_heal);
  ~Checkpoints();

  // Its own background work, and history's.
  void start();
  void stop();

  history::History& history();
  bool heals_by_itself() const;
  Acts acts() const;

  Parts& parts() { return *parts_; }

 private:
  const std::unique_ptr<Parts> parts_;
};

// Passes on what the filesystem tells. `checkpoints` need not be constructed until it first does.
std::unique_ptr<fs::SaveWatcher> make_watcher(Checkpoints& checkpoints);

}  // namespace ckptfs::checkpoints
