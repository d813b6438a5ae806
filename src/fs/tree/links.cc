#include "links.h"

#include "ckptfs/fs/changes.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::fs {
namespace {

Status count_entry(kv::Transaction& transaction, const Place& place, const Inode& child, int change,
                   Timestamp now) {
  Inode directory = TRY(load_inode(transaction, place.directory));
  directory.entries += change;
  if (child.is_directory()) directory.subdirectories += change;
  directory.modified = directory.changed = now;
  save_inode(transaction, directory);
  const bool tensors = change > 0 && child.has_tensors;
  return note_change(transaction, place, tensors ? ChangeKind::tensors : ChangeKind::ordinary);
}

}  // namespace

Result<Inode> load_parent(kv::Reader& reader, const Place& place) {
  const std::string& name = place.name;
  if (name.empty() || name == "." || name == ".." ||
      name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return fail(Errc::invalid, "that is not a name");
  }
  if (name == kReservedName) return fail(Errc::not_permitted, "the name {} is reserved", name);
  Inode directory = TRY(load_inode(reader, place.directory));
  if (!directory.is_directory()) return fail(Errc::not_directory, "not a directory");
  if (directory.names == 0) return fail(Errc::not_found, "the directory has been removed");
  return directory;
}

Result<Inode> load_parent_of_free(kv::Reader& reader, const Place& place) {
  Inode directory = TRY(load_parent(reader, place));
  if (TRY(find_entry(reader, place))) return fail(Errc::exists, "the name is taken");
  return directory;
}

Status attach(kv::Transaction& transaction, const Place& place, Inode& inode, Timestamp now) {
  if (inode.names++ == 0) {
    inode.place = place;
  } else {
    save_extra_link(transaction, inode.id, place);
  }
  inode.changed = now;
  save_inode(transaction, inode);
  save_entry(transaction, place, inode);
  return count_entry(transaction, place, inode, +1, now);
}

Status detach(kv::Transaction& transaction, const Place& place, Inode& inode, Timestamp now) {
  if (--inode.names > 0 && place == inode.place) {
    // The scan is safe: whoever changes these links also changes the inode, which has been read.
    const std::vector<Place> others = TRY(extra_links(transaction, inode.id, 1));
    if (others.empty()) return fail(Errc::corrupt, "inode {} miscounts its names", inode.id.value);
    inode.place = others.front();
    remove_extra_link(transaction, inode.id, inode.place);
  } else if (inode.names > 0) {
    remove_extra_link(transaction, inode.id, place);
  }
  inode.changed = now;
  save_inode(transaction, inode);
  remove_entry(transaction, place);
  return count_entry(transaction, place, inode, -1, now);
}

Result<InodeId> drop(kv::Transaction& transaction, const Place& place, Inode& inode,
                     Timestamp now) {
  if (inode.entries > 0) return fail(Errc::not_empty, "the directory is not empty");
  TRY(detach(transaction, place, inode, now));
  if (inode.names > 0) return InodeId();
  transaction.put(key_of(kv::Table::orphan, inode.id), "");
  return inode.id;
}

}  // namespace ckptfs::fs
