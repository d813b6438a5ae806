#pragma once

#include <unordered_set>

#include "ckptfs/fs/editor.h"

namespace ckptfs::fs {

// What is left to do once an edit has committed.
struct EditEffects {
  std::vector<InodeId> orphans;
  std::vector<Place> removed;
  std::unordered_set<InodeId> changed;
};

// `on_orphan` runs in the transaction, for children before their directory.
std::unique_ptr<Editor> make_editor(kv::Transaction& transaction,
                                    std::function<Result<InodeId>()> new_id,
                                    std::function<Status(InodeId)> on_orphan, EditEffects& effects);

}  // namespace ckptfs::fs
