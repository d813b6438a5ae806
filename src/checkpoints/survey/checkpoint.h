#pragma once

#include <algorithm>

#include "checkpoints/saves/writers.h"
#include "ckptfs/checkpoints/commands.h"
#include "ckptfs/checkpoints/file_policy.h"
#include "ckptfs/conventions/convention.h"
#include "ckptfs/history/entry.h"
#include "ckptfs/history/pins.h"
#include "file_states.h"

// docs/internals/saves.md defines the terms.
namespace ckptfs::checkpoints {

using conventions::Kind;
using history::Entry;

// A living writer that has been quiet for less than this may be about to go on with its save.
constexpr double kRestSeconds = 2;
// Files that share only their writer count as one save if at most this far apart.
constexpr double kTogetherSeconds = 10;

// What a survey reads.
struct Context {
  kv::Engine& engine;
  store::Store& store;
  fs::LiveFilesystem& live;
  history::TreePins& pins;
  Writers& writers;
  FileStates& files;
};

// The mark of the save that a file belongs to, or else of the one that it replaces.
inline uint64_t mark_of(const fs::Origin& origin) {
  return origin.save != 0 ? origin.save : origin.replaces;
}

struct File {
  enum class Part {
    none,
    member,  // Of the checkpoint's newest save.
    stale,   // Of the save before, which the newest has begun to overwrite.
  };

  File(std::string its_path, Entry its_entry);

  std::string path;  // From the directory that was surveyed.
  Entry entry;
  Kind kind;
  bool temporary;

  FileState state;
  bool open = false;     // For writing.
  bool tensors = false;  // Holds tensors, or is named like a tensor file and unfinished.
  Part part = Part::none;

  const std::string& name() const { return entry.name(); }
  const fs::Inode& inode() const { return entry.inode; }
  const fs::Origin& origin() const { return entry.inode.origin; }
  WriterId writer() const { return origin().writer; }
  bool is_member() const { return part == Part::member; }
  bool is_broken() const { return state.torn || inode().unfinished; }

  // Copy tools write in any order but may keep the original's mtime, so copies go by mtime.
  bool has_own_times() const { return writer() != kFileTool && origin().written != Timestamp(); }
  Timestamp begun() const { return has_own_times() ? origin().begun : inode().modified; }
  Timestamp written() const { return has_own_times() ? origin().written : inode().modified; }
};

struct Checkpoint {
  // The file's or directory's name, the common part of several files' names, or empty for the
  // surveyed directory itself.
  std::string name;
  std::string load_path;  // What a framework is given to load it.
  std::optional<Entry> directory;
  bool owns_directory = false;  // Everything in the directory belongs to the checkpoint.
  bool has_shards = false;
  bool temporary = false;
  std::vector<File> files;  // Excludes logs.

  conventions::Numbering numbering;  // Of its final name.
  std::set<std::string> patterns;    // The series of each of its names, if it has several.
  conventions::Role role = conventions::Role::plain;

  // Its members are all marked as those of a complete save.
  bool confirmed = false;

  State state = State::complete;
  std::string reason;  // Why it is not complete.
  // Nothing is wrong with it, but nothing shows that it ended either.
  bool unproven = false;
  // Seconds until the state changes, if the writer stays quiet.
  double decided_in = 0;
  // It lacks files that are still expected, and would be complete if its job went on.
  bool only_smaller = false;
  bool recognised = false;  // It follows a complete save, or matches a convention.
  bool removed = false;     // Deleted; known only from its series' SaveRecord.

  // The writers of this save and of the previous one, which count as one job.
  std::set<WriterId> writers;
  std::set<WriterId> living_writers;
  bool a_writer_failed = false;
  bool own_writer_lives = false;   // A writer that has begun this save is running.
  bool a_rank_is_missing = false;  // A writer that has not begun it is running or just failed.

  template <class Test>
  bool any_file(const Test& test) const {
    return std::ranges::any_of(files, test);
  }
  bool holds_tensors() const;
  bool is_one_file() const { return !directory && files.size() == 1; }
  bool has_an_optimizer() const;  // In a file of its own.
  bool is_thinned() const;
  bool is_a_step() const;       // By its name.
  bool is_overwritten() const;  // Its tensors took the place of earlier ones.
  // Not for any small file, which a save may write twice.
  bool ends_with_loss_of(const fs::Inode& inode) const;
  // Whether that member is a small file such as "DONE", and was begun after all the tensors.
  bool is_closed_by(const File& file) const;
  bool is_in_series_with(const Checkpoint& other) const;

  // The file's path from the checkpoint's directory; `file.path` if there is no such directory.
  std::string inner_path(const File& file) const;
  // Of the file beside it, if there is one, that says that it is unfinished.
  std::string marker_name() const;

  // These cover the members only.
  Timestamp begun() const;
  Timestamp written() const;
  Timestamp modified() const;
};

// On each file of tensors that `thin --weights-only` has left. A later write outdates it.
constexpr const char* kThinnedAttribute = "user.ckptfs.thinned";
std::string thinned_mark(const fs::Inode& file);

// Reads its inodes again, so that in a transaction another mount's change conflicts.
Result<bool> is_unchanged(kv::Reader& records, const Checkpoint& checkpoint);

// Whether one process wrote a member of each.
bool share_a_process(const Checkpoint& one, const Checkpoint& other);

// Changes when any file is added, removed or written.
uint64_t fingerprint_of(const Checkpoint& checkpoint);

}  // namespace ckptfs::checkpoints
