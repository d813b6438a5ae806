#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ckptfs/fs/records.h"

// What history is given by the modules above it.
namespace ckptfs::history {

class Ancestry;
struct VersionRecord;

using WallClock = std::function<Timestamp()>;

// How history classifies files. Pure functions.
struct FilePolicy {
  // Judges by the inode alone. Trees count such files, and each is versioned before it is lost.
  bool (*may_hold_tensors)(const fs::Inode& inode);
  // Whether a file of this name is still to be renamed into place.
  bool (*is_temporary)(std::string_view name);
  // Whether the process is one such as `rm`, whose removals all belong together.
  bool (*is_tool)(fs::WriterId writer);
};

// What has become of something that was removed or overwritten.
struct Fate {
  enum class Kind { trash, superseded, undecided };
  Kind kind = Kind::trash;
  // The rest is for a superseded one.
  std::string series;  // Within its directory.
  bool whole = false;
  std::optional<uint64_t> step;  // If it was rotated away.
};

// Is told of changes, and decides which versions must not expire. Thread-safe.
class Listener {
 public:
  virtual ~Listener() = default;

  // In the transaction that puts a changed entry into its directory's head.
  virtual Status entry_recorded(kv::Transaction& transaction, Ancestry& ancestry,
                                const fs::Inode& inode) = 0;
  // After a rename has put an entry at `place`. No lock is held.
  virtual void renamed_to(const fs::Place& place) = 0;
  // Judges some of a live directory's pending removals, whose trees are pinned. An undecided one is
  // asked about again.
  virtual Result<std::vector<Fate>> fates_of(InodeId directory,
                                             const std::vector<VersionRecord>& removals) = 0;
  // The versions of a directory that have to stay, whatever their number and age.
  virtual Result<std::set<uint64_t>> needed_versions(InodeId directory, bool space_is_short) = 0;
};

}  // namespace ckptfs::history
