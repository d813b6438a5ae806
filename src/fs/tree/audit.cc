#include "ckptfs/fs/audit.h"

#include "ckptfs/base/units.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::fs {
namespace {

using Problems = std::vector<std::string>;

Status check_names(kv::Reader& reader, const Inode& inode, Problems& problems) {
  const uint64_t id = inode.id.value;
  const bool orphan = TRY(reader.get(key_of(kv::Table::orphan, inode.id))).has_value();
  if (orphan != (inode.names == 0)) problems.push_back(fmt::format("inode {} is misfiled", id));
  if (inode.names == 0 || inode.id == kRoot) return {};

  std::vector<Place> places = TRY(extra_links(reader, inode.id, kMaxLinks));
  places.push_back(inode.place);
  if (places.size() != inode.names) {
    problems.push_back(
        fmt::format("inode {} counts {} names, not {}", id, inode.names, places.size()));
  }
  for (const Place& place : places) {
    const std::optional<DirectoryEntry> entry = TRY(find_entry(reader, place));
    if (entry && entry->id == inode.id) continue;
    problems.push_back(fmt::format("inode {} is not under its name '{}' in directory {}", id,
                                   printable(place.name), place.directory.value));
  }
  return {};
}

Status check_entries(kv::Reader& reader, Inode directory, Audit& audit) {
  Problems& problems = audit.problems;
  uint64_t entries = 0;
  uint64_t subdirectories = 0;
  for (uint64_t cookie = 0;;) {
    const std::vector<DirectoryEntry> batch = TRY(list_entries(reader, directory.id, cookie, 256));
    if (batch.empty()) break;
    for (const DirectoryEntry& entry : batch) {
      ++entries;
      if (S_ISDIR(entry.type)) ++subdirectories;
      const Result<Inode> inode = load_inode(reader, entry.id);
      if (inode && inode->names > 0 && (inode->mode & S_IFMT) == entry.type) continue;
      problems.push_back(fmt::format("the entry '{}' of directory {} has no matching inode",
                                     printable(entry.name), directory.id.value));
    }
    cookie = batch.back().cookie;
  }
  if (entries != directory.entries || subdirectories != directory.subdirectories) {
    problems.push_back(fmt::format("directory {} miscounts its entries", directory.id.value));
    directory.entries = entries;
    directory.subdirectories = subdirectories;
    audit.mends.emplace_back([directory](kv::Transaction& transaction) -> Status {
      save_inode(transaction, directory);
      return {};
    });
  }
  return {};
}

}  // namespace

Result<Audit> audit(kv::Reader& reader) {
  Audit audit;
  TRY(for_each_inode(reader, [&](const Inode& inode) -> Status {
    if (inode.content) ++audit.content_references[inode.content];
    TRY(check_names(reader, inode, audit.problems));
    return inode.is_directory() ? check_entries(reader, inode, audit) : Status();
  }));
  return audit;
}

}  // namespace ckptfs::fs
