#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "replies.h"

namespace ckptfs::fuse {
namespace {

void on_getattr(fuse_req_t request, fuse_ino_t inode, fuse_file_info* /*file*/) {
  reply_attributes(request, filesystem(request).attributes({inode}));
}

fs::AttributeChange change_of(const struct stat& wanted, int fields) {
  const auto time = [&](const timespec& given, int now_field) {
    if ((fields & now_field) != 0) return wall_time();
    return Timestamp{given.tv_sec, static_cast<uint32_t>(given.tv_nsec)};
  };
  fs::AttributeChange change;
  if (fields & FUSE_SET_ATTR_MODE) change.permissions = wanted.st_mode;
  if (fields & FUSE_SET_ATTR_UID) change.uid = wanted.st_uid;
  if (fields & FUSE_SET_ATTR_GID) change.gid = wanted.st_gid;
  if (fields & FUSE_SET_ATTR_ATIME) change.accessed = time(wanted.st_atim, FUSE_SET_ATTR_ATIME_NOW);
  if (fields & FUSE_SET_ATTR_MTIME) change.modified = time(wanted.st_mtim, FUSE_SET_ATTR_MTIME_NOW);
  return change;
}

void on_setattr(fuse_req_t request, fuse_ino_t inode, struct stat* wanted, int fields,
                fuse_file_info* file) {
  const bool resizes = (fields & FUSE_SET_ATTR_SIZE) != 0;
  OpenHandle* const open = resizes && file != nullptr ? handle_of(request, file) : nullptr;
  if (current.has_replied) return;
  const auto apply = [&]() -> Result<fs::Attributes> {
    fs::Filesystem& tree = filesystem(request);
    if (resizes) {
      const fs::Caller caller = writer_of(request);
      TRY(open != nullptr ? open->handle->resize(caller, wanted->st_size)
                          : tree.truncate(caller, {inode}, wanted->st_size));
    }
    constexpr int kDoneByResizing =
        FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_MTIME | FUSE_SET_ATTR_MTIME_NOW | FUSE_SET_ATTR_CTIME;
    if (!resizes || (fields & ~kDoneByResizing) != 0) {
      TRY(tree.change({inode}, change_of(*wanted, fields)));
    }
    return tree.attributes({inode});
  };
  reply_attributes(request, apply());
}

void on_statfs(fuse_req_t request, fuse_ino_t /*inode*/) {
  reply(request, filesystem(request).capacity(), [&](const Capacity& capacity) {
    constexpr uint64_t kBlockSize = 4096;
    constexpr uint64_t kBytesPerInode = 256;  // Inodes take space, but there is no table of them.
    struct statvfs status{};
    status.f_bsize = status.f_frsize = kBlockSize;
    status.f_blocks = capacity.total_bytes / kBlockSize;
    status.f_bfree = status.f_bavail = capacity.available_bytes / kBlockSize;
    status.f_files = capacity.total_bytes / kBytesPerInode;
    status.f_ffree = status.f_favail = capacity.available_bytes / kBytesPerInode;
    status.f_namemax = fs::kMaxNameLength;
    fuse_reply_statfs(request, &status);
  });
}

// A buffer size of zero asks how large the buffer must be.
void reply_sized(fuse_req_t request, size_t room, std::string_view value) {
  if (room == 0) {
    fuse_reply_xattr(request, value.size());
  } else if (value.size() <= room) {
    fuse_reply_buf(request, value.data(), value.size());
  } else {
    reply_error(request, {Errc::value_too_large, "the buffer is too small"});
  }
}

void on_getxattr(fuse_req_t request, fuse_ino_t inode, const char* name, size_t room) {
  // With a given connection the kernel asks for ACLs, and denies access on any other error.
  if (connection_of(request).is_given && std::string_view(name).starts_with("system.posix_acl_"))
    return void(fuse_reply_err(request, ENODATA));
  reply(request, filesystem(request).get_xattr({inode}, name),
        [&](const std::string& value) { reply_sized(request, room, value); });
}

void on_listxattr(fuse_req_t request, fuse_ino_t inode, size_t room) {
  reply(request, filesystem(request).list_xattrs({inode}), [&](const auto& names) {
    std::string list;
    for (const std::string& name : names) {
      if (caller_of(request).uid == 0 || !name.starts_with("trusted.")) list += name + '\0';
    }
    reply_sized(request, room, list);
  });
}

void on_setxattr(fuse_req_t request, fuse_ino_t inode, const char* name, const char* value,
                 size_t size, int flags) {
  const fs::XattrMode mode = (flags & XATTR_CREATE)    ? fs::XattrMode::create
                             : (flags & XATTR_REPLACE) ? fs::XattrMode::replace
                                                       : fs::XattrMode::either;
  reply_status(request, unless_done(Errc::exists, filesystem(request).set_xattr(
                                                      {inode}, name, {value, size}, mode)));
}

void on_removexattr(fuse_req_t request, fuse_ino_t inode, const char* name) {
  reply_status(request,
               unless_done(Errc::no_attribute, filesystem(request).remove_xattr({inode}, name)));
}

}  // namespace

void add_attribute_requests(fuse_lowlevel_ops& operations) {
  operations.getattr = guarded<on_getattr>;
  operations.setattr = guarded<on_setattr>;
  operations.statfs = guarded<on_statfs>;
  operations.getxattr = guarded<on_getxattr>;
  operations.listxattr = guarded<on_listxattr>;
  operations.setxattr = guarded<on_setxattr>;
  operations.removexattr = guarded<on_removexattr>;
}

}  // namespace ckptfs::fuse
