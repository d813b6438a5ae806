#pragma once

#include "ckptfs/history/records.h"
#include "ckptfs/history/tree_restore.h"

// What a healing takes out of a directory is kept, with a note of each path that it changed.
namespace ckptfs::checkpoints {

Result<uint64_t> new_healing_number(kv::Transaction& transaction);

// set_aside() keeps what is at the paths before healing; note_outcome() notes the result.
Status set_aside(kv::Transaction& transaction, InodeId directory, uint64_t number,
                 const std::set<std::string>& paths);
Status note_outcome(kv::Transaction& transaction, InodeId directory, uint64_t number,
                    const std::set<std::string>& paths);

// Undoes a healing, or fails if any of its paths has changed since. `shown` is the directory's
// path, for error messages.
Status bring_back(kv::Transaction& transaction, history::TreeRestore& tree_restore,
                  const history::Access& access, const history::VersionRecord& record,
                  const std::string& shown);

}  // namespace ckptfs::checkpoints
