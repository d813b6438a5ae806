#pragma once

#include <unordered_set>

#include "ckptfs/fs/editor.h"
#include "ckptfs/fs/live_filesystem.h"

namespace ckptfs::fs {

// What is left to do once an edit has committed.
struct EditEffects {
  std::vector<InodeId> orphans;
  std::vector<Place> removed;
  std::unordered_set<InodeId> changed;
};

// The observer hears of children before their directory.
std::unique_ptr<Editor> make_editor(kv::Transaction& transaction,
                                    std::function<Result<InodeId>()> new_id, Observer& observer,
                                    EditEffects& effects);

}  // namespace ckptfs::fs
