#pragma once

#include <functional>
#include <set>
#include <string_view>

#include "ckptfs/fs/records.h"

// What history is given by the modules above it.
namespace ckptfs::history {

class Ancestry;

using WallClock = std::function<Timestamp()>;

// How history classifies files. Pure functions.
struct FilePolicy {
  // Judges by the inode alone. Trees count such files, and each is versioned before it is lost.
  bool (*may_hold_tensors)(const fs::Inode& inode);
  // Whether a file of this name is still to be renamed into place.
  bool (*is_temporary)(std::string_view name);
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
  // The versions of a directory that have to stay, whatever their number and age.
  virtual Result<std::set<uint64_t>> needed_versions(InodeId directory, bool space_is_short) = 0;
};

}  // namespace ckptfs::history
