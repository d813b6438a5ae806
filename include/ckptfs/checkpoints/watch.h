#pragma once

#include "ckptfs/checkpoints/commands.h"

// Waiting for checkpoints. docs/internals/watches.md explains it.
namespace ckptfs::checkpoints {

struct WatchOptions {
  bool all = false;  // Those that are complete already count too.
  // Or else those that come after this path from the directory. Without either, only new ones do.
  std::optional<std::string> after;
  bool uploaded = false;  // Each is given out only once it is in the bucket.
  bool holds = false;     // Each is kept readable from when it is found until it is done with.
  // From the top of the waiter's mount, which may not be the root. A hold has the same paths.
  std::string path_in_mount;
  uint64_t resume = 0;  // The id of a watch of the last daemon, to go on with if it is still there.
};

// The checkpoints that have become complete in and below a directory, in order. It ends when it is
// destroyed, which must be before its volume closes. Thread-safe.
class Watch {
 public:
  struct Next {
    uint64_t number = 0;  // Counts up from 1.
    CheckpointInfo info;
    uint64_t hold = 0;  // The number under `.ckptfs/held`, if any.
  };
  struct News {
    std::optional<Next> next;
    std::vector<std::string> notes;  // For people: what was skipped, and why.
  };

  virtual ~Watch() = default;

  virtual uint64_t id() const = 0;

  // Lets go of the checkpoints up to number `done`, and gives the next if it is ready. Gives the
  // same one until that is done. Does not wait.
  virtual Result<News> poll(uint64_t done) = 0;
};

}  // namespace ckptfs::checkpoints
