#include <cerrno>

#include "requests.h"

namespace ckptfs::fuse {

void refuse_changes(fuse_lowlevel_ops& operations) {
  const auto refuse = [](auto&... handlers) {
    ((handlers = [](fuse_req_t request, auto...) { fuse_reply_err(request, EROFS); }), ...);
  };
  refuse(operations.setattr, operations.setxattr, operations.removexattr, operations.create,
         operations.mknod, operations.mkdir, operations.symlink, operations.link, operations.rename,
         operations.unlink, operations.rmdir);
  // Every other change needs a handle that is open for writing.
  static const auto open = operations.open;
  operations.open = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
    if ((file->flags & (O_ACCMODE | O_TRUNC)) == O_RDONLY) return open(request, inode, file);
    fuse_reply_err(request, EROFS);
  };
}

}  // namespace ckptfs::fuse
