#pragma once

#include "ckptfs/fs/records.h"
#include "ckptfs/kv/tables.h"

// A file that is emptied and closed commits only a little later, since a shell closes its copy of a
// redirection before the command writes. Meanwhile a key says so, and a crash does not undo the
// close.
namespace ckptfs::fs {

inline std::string due_truncation_key(InodeId id) { return key_of(kv::Table::due_truncation, id); }

Result<std::vector<InodeId>> due_truncations(kv::Reader& reader);
// For a file that nobody has open.
Status commit_due_truncation(kv::Transaction& transaction, InodeId id);

}  // namespace ckptfs::fs
