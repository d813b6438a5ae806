#pragma once

#include "ckptfs/fs/records.h"

// The steps that every operation on names is made of. They keep an entry, its directory's counts
// and times, and its inode's list of names in agreement.
namespace ckptfs::fs {

// The directory of `place`, if an entry of that name may be made in it.
Result<Inode> load_parent(kv::Reader& reader, const Place& place);
Result<Inode> load_parent_of_free(kv::Reader& reader, const Place& place);

// The place must be free.
Status attach(kv::Transaction& transaction, const Place& place, Inode& inode, Timestamp now);
Status detach(kv::Transaction& transaction, const Place& place, Inode& inode, Timestamp now);

// Like detach(), but final. A directory must be empty. Returns the id if it is now an orphan.
Result<InodeId> drop(kv::Transaction& transaction, const Place& place, Inode& inode, Timestamp now);

}  // namespace ckptfs::fs
