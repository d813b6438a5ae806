#include "due_truncations.h"

#include "ckptfs/fs/changes.h"
#include "ckptfs/store/content.h"

namespace ckptfs::fs {

Result<std::vector<InodeId>> due_truncations(kv::Reader& reader) {
  std::vector<InodeId> ids;
  TRY(for_each(reader, all_of(kv::Table::due_truncation), [&](const kv::Row& row) {
    ids.push_back({kv::fields_of(row.key).fixed64()});
    return Status();
  }));
  return ids;
}

Status commit_due_truncation(kv::Transaction& transaction, InodeId id) {
  transaction.remove(due_truncation_key(id));
  Result<Inode> found = load_inode(transaction, id);
  if (found.is(Errc::not_found)) return {};
  Inode inode = TRY(std::move(found));
  if (inode.size > 0) {
    TRY(store::release(transaction, inode.content));
    Inode emptied{.modified = wall_time(), .overwrote = true};
    emptied.origin.succeed(inode.origin);
    inode.take_bytes_of(emptied);
  }
  inode.unfinished = false;
  return save_changed_inode(transaction, inode);
}

}  // namespace ckptfs::fs
