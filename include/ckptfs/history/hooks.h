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
  // Whether a directory of this name is one save, however slowly it is emptied.
  bool (*is_step)(std::string_view name);
};

// What has become of something that was removed or overwritten.
struct Fate {
  enum class Kind { trash, superseded, undecided };
  Kind kind = Kind::trash;

  // Of a superseded one: within its directory or, after a slash, within that one's parent.
  std::string series;
  bool whole = false;
  std::optional<uint64_t> step;  // If it went when a later save was made.
};

// The saves that no complete one has replaced yet.
struct Needed {
  std::set<uint64_t> versions;
  std::set<std::pair<InodeId, ContentId>> entries;  // Their files and directories.

  bool has(const fs::Inode& inode) const { return entries.contains({inode.id, inode.content}); }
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
  // What of a directory has to stay, whatever its number and age.
  virtual Result<Needed> needed_in(InodeId directory, bool space_is_short) = 0;
};

}  // namespace ckptfs::history
