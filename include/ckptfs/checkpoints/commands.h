#pragma once

#include <map>

#include "ckptfs/history/commands.h"

// The results of the checkpoint commands. Paths are relative to the request's directory; an empty
// path is that directory.
namespace ckptfs::checkpoints {

enum class State { complete, saving, unfinished, damaged, doubtful, thinned };
std::string_view describe(State state);

// Of the values in a checkpoint's tensors. What is unset was not read.
struct Stats {
  std::optional<uint64_t> not_finite;
  uint64_t weights_not_finite = 0;
  bool has_diverged = false;     // One of those is not infinite on purpose.
  std::optional<double> norm;    // Of the finite weights.
  std::optional<double> change;  // The norm of their difference from the one before.
  std::string unread;            // The first file that was left out, and why.
};

struct CheckpointInfo {
  std::string path;  // What a framework is given to load it.
  std::optional<uint64_t> step;
  State state = State::complete;
  std::string reason;
  uint64_t files = 0;
  uint64_t bytes = 0;
  Timestamp time;
  std::optional<bool> uploaded;  // None if the store has no bucket.
  std::optional<Stats> stats;    // If they were asked for.
};

// On a run's directory: the time at which a job that was not shown the higher steps began again.
// Earlier saves are then resumed from only if there is no later one.
constexpr const char* kRestartAttribute = "user.ckptfs.restarted";

// Paths are from the root.
struct CheckpointFiles {
  struct File {
    std::string path;
    bool is_member = false;  // Or a member of the save that this one is overwriting.
    bool has_tensors = false;
    Timestamp modified;
    uint64_t size = 0;
  };

  std::string path;             // As in CheckpointInfo.
  bool owns_directory = false;  // All that is below `path` belongs to it.
  State state = State::complete;
  // The best of its series to resume from, or named by a pointer.
  bool may_be_resumed = false;
  std::vector<File> files;  // Without logs.
  size_t series = 0;        // The same for those of one series, which are listed lowest first.
  bool is_before_restart = false;
};

struct Latest {
  static constexpr size_t kMaxPassedOver = 8;

  std::optional<std::string> path;          // None if no checkpoint is complete.
  std::vector<CheckpointInfo> passed_over;  // Some checkpoints that were skipped as not complete.
  std::string unread;                       // What of it could not be checked for NaNs.
};

struct LatestOptions {
  std::string pattern;  // A glob for the name or the path. An empty one matches all.
  bool finite = false;  // Pass over those that have a weight that is not finite.
};

struct ThinOptions {
  uint64_t keep_last = 1;
  uint64_t keep_every = 0;  // Zero for none.
  std::vector<std::string> keep;
  bool weights_only = false;
};

struct Thinned {
  struct Item {
    CheckpointInfo checkpoint;
    std::string why_kept;
    std::vector<std::string> removed;  // Empty if it is kept.
    uint64_t bytes = 0;
  };

  std::vector<Item> items;
  uint64_t freed_bytes = 0;  // Of the store, once the trash has let go.
  uint64_t trash_seconds = 0;
};

struct Healing {
  enum class Action { restored, removed, repointed, left };

  Action action;
  std::string path;
  std::string reason;
  uint64_t version = 0;              // The version that it was restored from.
  std::vector<std::string> changed;  // Every file and directory.
};
std::string_view describe(Healing::Action action);

// Both are zero if nothing was changed.
struct Healed {
  uint64_t number = 0;        // For undo_healing().
  uint64_t undo_version = 0;  // Of the whole directory as it was before.
};

}  // namespace ckptfs::checkpoints
