#pragma once

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// Makes any number of changes to the tree in one transaction, for commands such as restore. Checks
// no permissions.
class Editor {
 public:
  virtual ~Editor() = default;

  virtual kv::Transaction& records() = 0;

  // Creates an inode like `model`, whose content must have a reference. Directories start empty.
  virtual Result<InodeId> add(const Place& place, Inode model, const Xattrs& xattrs) = 0;
  virtual Status link(InodeId id, const Place& place) = 0;

  // Removes a name and everything below it. Open files stay usable.
  virtual Status remove(const Place& place) = 0;

  // Gives an inode the mode, owner, times and extended attributes of `model`.
  virtual Status copy_attributes(InodeId id, const Inode& model, const Xattrs& xattrs) = 0;
};

}  // namespace ckptfs::fs
