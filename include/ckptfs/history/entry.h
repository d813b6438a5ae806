#pragma once

#include <optional>

#include "ckptfs/base/wire.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/history/hooks.h"
#include "ckptfs/store/store.h"

namespace ckptfs::history {

// A reference to a recorded directory's entries, or a subset, with totals for everything below.
struct Tree {
  TreeId id;  // None if it is empty.
  uint64_t entries = 0;
  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t tensor_files = 0;
  bool has_gaps = false;
};

// A file or directory under one name: as a tree recorded it, or as it is now.
struct Entry {
  fs::Inode inode;
  fs::Xattrs xattrs;
  Tree tree;  // Only for a recorded directory.
  bool live = false;
  // The next two tell who may see a recorded entry, and are not stored with it.
  bool is_versioned_directory = false;  // The root of a version, whose directory lives.
  std::optional<uid_t> snapshot_owner;  // Of the snapshot that it is in.

  const std::string& name() const { return inode.place.name; }
  bool is_directory() const { return inode.is_directory(); }
};

// A file of this size is worth a version before it is lost, and is thinned out of old versions.
constexpr uint64_t kLargeBytes = kMiB;

// The totals of a file, or of all below a recorded directory.
Tree totals_of(const Entry& entry, const FilePolicy& files);
inline bool is_large(const Tree& totals) {
  return totals.bytes >= kLargeBytes || totals.tensor_files > 0;
}
// Whether the recorded entry's inode still has a name, and the same bytes.
Result<bool> is_alive(kv::Reader& reader, const Entry& entry);

Result<std::unique_ptr<store::FileReader>> open_bytes(store::Store& store, const fs::Inode& file);

void write_tree(WireWriter& out, const Tree& tree);
Tree read_tree(WireReader& in);
void write_entry(WireWriter& out, const Entry& entry);
Entry read_entry(WireReader& in);

Result<Entry> live_entry(kv::Reader& reader, InodeId id);
Result<std::optional<Entry>> live_entry(kv::Reader& reader, const fs::Place& place);

}  // namespace ckptfs::history
