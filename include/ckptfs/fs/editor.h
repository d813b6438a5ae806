#pragma once

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// Any number of changes to the tree, as one transaction that no request asked for. It checks no
// permissions.
class Editor {
 public:
  virtual ~Editor() = default;

  virtual kv::Transaction& records() = 0;

  // A new inode like `model`, whose content something must refer to already. A directory is empty.
  virtual Result<InodeId> add(const Place& place, Inode model, const Xattrs& xattrs) = 0;
  virtual Status link(InodeId id, const Place& place) = 0;

  // Removes a name and all below it. Whoever has a file of those open keeps it.
  virtual Status remove(const Place& place) = 0;

  // Gives an inode the mode, owner, times and extended attributes of `model`.
  virtual Status copy_attributes(InodeId id, const Inode& model, const Xattrs& xattrs) = 0;
};

}  // namespace ckptfs::fs
