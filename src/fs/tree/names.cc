#include "names.h"

#include "ckptfs/fs/depth.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/content.h"
#include "links.h"
#include "xattrs.h"

namespace ckptfs::fs {
namespace {

Status expect_kind(const Inode& inode, bool directory) {
  if (inode.is_directory() == directory) return {};
  return directory ? fail(Errc::not_directory, "not a directory")
                   : fail(Errc::is_directory, "is a directory");
}

// Reads every ancestor of `directory`, so two renames that would make a loop together conflict.
Status check_move(kv::Reader& reader, const Inode& moved, InodeId directory) {
  if (!moved.is_directory() || moved.place.directory == directory) return {};
  for (size_t depth = 1; directory != kRoot; ++depth) {
    if (directory == moved.id) return fail(Errc::invalid, "a directory cannot move into itself");
    TRY(check_room_below(depth));
    directory = TRY(load_inode(reader, directory)).place.directory;
  }
  return {};
}

}  // namespace

Result<Inode> make_node(kv::Transaction& transaction, InodeId id, const Caller& caller,
                        const Place& place, const NewNode& node) {
  if (node.symlink_target.size() > kMaxSymlinkLength) {
    return fail(Errc::name_too_long, "a link's target has at most {} bytes", kMaxSymlinkLength);
  }
  const Inode directory = TRY(load_parent_of_free(transaction, place));
  if (S_ISDIR(node.mode)) TRY(check_room_below(TRY(depth_of(transaction, directory.id))));
  const Timestamp now = wall_time();
  Inode inode{id, node.mode, caller.uid, caller.gid, now, now, now};
  inode.symlink_target = node.symlink_target;
  inode.device = node.device;
  if ((directory.mode & S_ISGID) != 0) {
    inode.gid = directory.gid;
    if (inode.is_directory()) inode.mode |= S_ISGID;
  }
  TRY(attach(transaction, place, inode, now));
  return inode;
}

Status link_node(kv::Transaction& transaction, InodeId id, const Place& place) {
  Inode inode = TRY(load_inode(transaction, id));
  if (inode.is_directory()) return fail(Errc::not_permitted, "a directory has one name");
  if (inode.names == 0) return fail(Errc::not_found, "the file has been removed");
  if (inode.names >= kMaxLinks) return fail(Errc::too_many_links, "too many links");
  TRY(load_parent_of_free(transaction, place));
  return attach(transaction, place, inode, wall_time());
}

Result<InodeId> remove_name(kv::Transaction& transaction, const Place& place, bool directory) {
  Inode inode = TRY(load_inode(transaction, TRY(load_entry(transaction, place)).id));
  TRY(expect_kind(inode, directory));
  return drop(transaction, place, inode, wall_time());
}

Result<InodeId> rename_node(kv::Transaction& transaction, const Place& from, const Place& to,
                            RenameMode mode) {
  Inode moved = TRY(load_inode(transaction, TRY(load_entry(transaction, from)).id));
  TRY(load_parent(transaction, to));
  const std::optional<DirectoryEntry> target = TRY(find_entry(transaction, to));
  if (target && mode == RenameMode::no_replace) return fail(Errc::exists, "the name is taken");
  if (!target && mode == RenameMode::exchange) return fail(Errc::not_found, "nothing to exchange");
  if (target && target->id == moved.id) return InodeId();
  TRY(check_move(transaction, moved, to.directory));

  const Timestamp now = wall_time();
  InodeId orphan;
  Inode other = target ? TRY(load_inode(transaction, target->id)) : Inode();
  if (mode == RenameMode::exchange) {
    TRY(check_move(transaction, other, from.directory));
    TRY(detach(transaction, to, other, now));
  } else if (target) {
    TRY(expect_kind(other, moved.is_directory()));
    moved.overwrote = moved.overwrote || (moved.is_file() && other.size > 0);
    if (moved.is_file()) moved.origin.succeed(other.origin);
    orphan = TRY(drop(transaction, to, other, now));
  }
  TRY(detach(transaction, from, moved, now));
  TRY(attach(transaction, to, moved, now));
  if (mode == RenameMode::exchange) TRY(attach(transaction, from, other, now));
  return orphan;
}

Status reap(kv::Transaction& transaction, InodeId orphan) {
  const Inode inode = TRY(load_inode(transaction, orphan));
  if (inode.names > 0) return fail(Errc::corrupt, "inode {} is no orphan", orphan.value);
  TRY(store::release(transaction, inode.content));
  TRY(remove_all_xattrs(transaction, inode));
  transaction.remove(key_of(kv::Table::inode, orphan));
  transaction.remove(key_of(kv::Table::orphan, orphan));
  return {};
}

}  // namespace ckptfs::fs
