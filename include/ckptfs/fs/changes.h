#pragma once

#include "ckptfs/fs/records.h"

// A journal of changed entries, written with each change and cleared by the history module. It
// keeps a version's cost proportional to what changed, even after a crash.
namespace ckptfs::fs {

enum class ChangeKind {
  log,  // Does not update the directory's last_change.
  ordinary,
  tensors,
};

struct ChangedDirectory {
  InodeId id;
  Timestamp last_change;  // Zero if only logs have changed.
  bool has_new_tensors = false;
  // Changes each time the directory enters the journal, so that a scan of its names never has to
  // skip the tombstones of earlier ones.
  uint64_t generation = 0;
};

Status note_change(kv::Transaction& transaction, const Place& place, ChangeKind kind);

// Saves the inode, and notes the change under each of its names.
Status save_changed_inode(kv::Transaction& transaction, const Inode& inode,
                          ChangeKind kind = ChangeKind::ordinary);

Result<std::optional<ChangedDirectory>> find_changed_directory(kv::Reader& reader, InodeId id);
Result<std::vector<ChangedDirectory>> changed_directories(kv::Reader& reader, size_t limit);
void save_changed_directory(kv::Transaction& transaction, const ChangedDirectory& directory);

Result<std::vector<std::string>> changed_names(kv::Reader& reader,
                                               const ChangedDirectory& directory);

// Removes and returns up to `limit` changed names, from `start` on. If `start` is empty and fewer
// than `limit` were left, also removes the directory from the journal.
Result<std::vector<std::string>> take_changed_names(kv::Transaction& transaction, InodeId directory,
                                                    std::string_view start, size_t limit);

}  // namespace ckptfs::fs
