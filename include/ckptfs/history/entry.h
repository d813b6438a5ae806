#pragma once

#include "ckptfs/base/wire.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/store/store.h"

namespace ckptfs::history {

// A reference to a recorded directory's entries, or a subset, with totals for everything below.
struct Tree {
  TreeId id;  // None if it is empty.
  uint64_t entries = 0;
  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t tensor_files = 0;
};

// A file or directory under one name: as a tree recorded it, or as it is now.
struct Entry {
  fs::Inode inode;
  fs::Xattrs xattrs;
  Tree tree;  // Only for a recorded directory.
  bool live = false;

  const std::string& name() const { return inode.place.name; }
  bool is_directory() const { return inode.is_directory(); }
};

Result<std::unique_ptr<store::FileReader>> open_bytes(store::Store& store, const fs::Inode& file);

void write_tree(WireWriter& out, const Tree& tree);
Tree read_tree(WireReader& in);
void write_entry(WireWriter& out, const Entry& entry);
Entry read_entry(WireReader& in);

Result<Entry> live_entry(kv::Reader& reader, InodeId id);
Result<std::optional<Entry>> live_entry(kv::Reader& reader, const fs::Place& place);

}  // namespace ckptfs::history
