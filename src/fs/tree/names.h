#pragma once

#include "ckptfs/fs/records.h"

// The operations on names, each within the caller's transaction. Those that remove a name return
// the inode's id if that was its last name; the inode is then an orphan until reap().
namespace ckptfs::fs {

Result<Inode> make_node(kv::Transaction& transaction, InodeId id, const Caller& caller,
                        const Place& place, const NewNode& node);
Status link_node(kv::Transaction& transaction, InodeId id, const Place& place);
Result<InodeId> remove_name(kv::Transaction& transaction, const Place& place, bool directory);
Result<InodeId> rename_node(kv::Transaction& transaction, const Place& from, const Place& to,
                            RenameMode mode);

}  // namespace ckptfs::fs
