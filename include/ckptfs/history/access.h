#pragma once

#include <unistd.h>

#include "ckptfs/fs/processes.h"
#include "ckptfs/history/entry.h"

// History grants no access that the live tree would not.
namespace ckptfs::history {

// A recorded inode without set-id bits, and with only the permissions that the live inode, or else
// the one that has taken its name, also grants.
Result<fs::Inode> narrowed(kv::Reader& reader, const Entry& entry);

// The kernel's checks, for commands that work inside the daemon. `path` is for the error.
class Access {
 public:
  Access(const fs::Caller& caller, fs::Processes& processes);

  // Root's access, for the daemon's background work.
  Access() = default;

  uid_t uid() const { return uid_; }
  gid_t gid() const { return gid_; }
  bool is_root() const { return uid_ == 0; }
  bool owns(const fs::Inode& inode) const { return is_root() || inode.uid == uid_; }

  // What no longer lives is hidden from all but its owner and root, unless it is in a snapshot of
  // theirs.
  Result<bool> may_see(kv::Reader& reader, const Entry& entry) const;

  // `wanted` is made of R_OK, W_OK and X_OK.
  Status require(const fs::Inode& inode, int wanted, std::string_view path) const;
  Status require_readable(kv::Reader& reader, const Entry& entry, std::string_view path) const;
  Status require_removable(const fs::Inode& directory, const fs::Inode& inode,
                           std::string_view path) const;
  Status require_owner(const fs::Inode& directory) const;

  // Requires search permission on every directory from the root down to `directory`.
  Status require_reachable(kv::Reader& reader, InodeId directory) const;

 private:
  uid_t uid_ = 0;
  gid_t gid_ = 0;
  std::vector<gid_t> groups_;
};

}  // namespace ckptfs::history
