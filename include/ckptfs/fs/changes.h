#pragma once

#include "ckptfs/fs/records.h"

// A journal of which entries have changed, written with each change and cleared by whoever keeps
// history. It is what lets a version cost what changed, also after a crash.
namespace ckptfs::fs {

enum class ChangeKind {
  log,  // It leaves the directory as quiet as it was.
  ordinary,
  tensors,
};

struct ChangedDirectory {
  InodeId id;
  Timestamp last_change;  // Zero if only logs have changed.
  bool has_new_tensors = false;
  // New each time the directory enters the journal, so that a scan of its names never has to pass
  // over those that were removed before.
  uint64_t generation = 0;
};

Status note_change(kv::Transaction& transaction, const Place& place, ChangeKind kind);

// Saves the inode, and notes the change under each of its names.
Status save_changed_inode(kv::Transaction& transaction, const Inode& inode,
                          ChangeKind kind = ChangeKind::ordinary);

Result<std::optional<ChangedDirectory>> find_changed_directory(kv::Reader& reader, InodeId id);
Result<std::vector<ChangedDirectory>> changed_directories(kv::Reader& reader, size_t limit);
void save_changed_directory(kv::Transaction& transaction, const ChangedDirectory& directory);

// Removes up to `limit` names from the journal, from `start` on. If that is empty and fewer were
// left, it removes the directory too.
Result<std::vector<std::string>> take_changed_names(kv::Transaction& transaction, InodeId directory,
                                                    std::string_view start, size_t limit);

}  // namespace ckptfs::fs
