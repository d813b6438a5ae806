#include <cerrno>
#include <cstdio>

#include "replies.h"

namespace ckptfs::fuse {
namespace {

void on_lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  reply_entry(request, filesystem(request).lookup({{parent}, name}, caller_of(request)));
}

void on_forget(fuse_req_t request, fuse_ino_t inode, uint64_t times) {
  filesystem(request).forget({inode}, times);
  fuse_reply_none(request);
}

void make(fuse_req_t request, const fs::Place& place, const fs::NewNode& node) {
  reply_entry(request, filesystem(request).make(writer_of(request), place, node));
}

void on_mknod(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode, dev_t device) {
  make(request, {{parent}, name}, {.mode = mode, .device = device});
}

void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode) {
  make(request, {{parent}, name}, {.mode = S_IFDIR | mode});
}

void on_symlink(fuse_req_t request, const char* target, fuse_ino_t parent, const char* name) {
  make(request, {{parent}, name}, {.mode = S_IFLNK | ACCESSPERMS, .symlink_target = target});
}

void on_readlink(fuse_req_t request, fuse_ino_t inode) {
  Result<std::string> found = filesystem(request).read_link({inode});
  // ESTALE makes the kernel look the name up again.
  if (found.is(Errc::not_found)) return reply_stale(request);
  reply(request, std::move(found),
        [&](const std::string& target) { fuse_reply_readlink(request, target.c_str()); });
}

void on_link(fuse_req_t request, fuse_ino_t inode, fuse_ino_t parent, const char* name) {
  writer_of(request);
  Result<fs::Attributes> linked = filesystem(request).link({inode}, {{parent}, name});
  if (current.repeats && linked.is(Errc::exists)) {
    Result<fs::Attributes> found = filesystem(request).lookup({{parent}, name});
    if (found && found->id.value == inode) linked = std::move(found);
  }
  reply_entry(request, std::move(linked));
}

void on_unlink(fuse_req_t request, fuse_ino_t parent, const char* name) {
  reply_status(request, unless_done(Errc::not_found, filesystem(request).unlink(writer_of(request),
                                                                                {{parent}, name})));
}

void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char* name) {
  writer_of(request);
  reply_status(request, unless_done(Errc::not_found,
                                    filesystem(request).remove_directory({{parent}, name})));
}

Result<fs::RenameMode> rename_mode(unsigned flags) {
  switch (flags) {
    case 0: return fs::RenameMode::replace;
    case RENAME_NOREPLACE: return fs::RenameMode::no_replace;
    case RENAME_EXCHANGE: return fs::RenameMode::exchange;
    default: return fail(Errc::invalid, "unsupported flags for rename");
  }
}

Status rename_once(fuse_req_t request, const fs::Place& from, const fs::Place& to,
                   fs::RenameMode mode) {
  fs::Filesystem& tree = filesystem(request);
  if (mode == fs::RenameMode::exchange) {
    const InodeId source = TRY(tree.lookup(from)).id;
    if (*current.note != 0 && *current.note != source.value) return {};
    *current.note = source.value;
  }
  if (current.repeats && tree.lookup(from).is(Errc::not_found) && tree.lookup(to)) return {};
  return tree.rename(writer_of(request), from, to, mode);
}

void on_rename(fuse_req_t request, fuse_ino_t parent, const char* name, fuse_ino_t new_parent,
               const char* new_name, unsigned flags) {
  reply(request, rename_mode(flags), [&](fs::RenameMode mode) {
    reply_status(request, rename_once(request, {{parent}, name}, {{new_parent}, new_name}, mode));
  });
}

}  // namespace

void add_name_requests(fuse_lowlevel_ops& operations) {
  operations.lookup = guarded<on_lookup>;
  operations.forget = guarded<on_forget>;
  operations.mknod = guarded<on_mknod>;
  operations.mkdir = guarded<on_mkdir>;
  operations.symlink = guarded<on_symlink>;
  operations.readlink = guarded<on_readlink>;
  operations.link = guarded<on_link>;
  operations.unlink = guarded<on_unlink>;
  operations.rmdir = guarded<on_rmdir>;
  operations.rename = guarded<on_rename>;
}

}  // namespace ckptfs::fuse
