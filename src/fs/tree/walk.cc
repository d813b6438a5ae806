#include "ckptfs/fs/walk.h"

namespace ckptfs::fs {
namespace {

constexpr size_t kBatch = 128;

struct Level {
  InodeId directory;
  size_t path_length = 0;
  std::vector<DirectoryEntry> entries;
  size_t next = 0;
};

}  // namespace

Status walk(kv::Reader& reader, InodeId start, const Visit& visit) {
  std::vector<Level> levels;
  std::string path;
  const auto enter = [&](const Inode& inode) -> Status {
    TRY(visit(path, inode));
    if (inode.entries == 0) return {};
    if (!path.empty()) path += '/';
    std::vector<DirectoryEntry> entries = TRY(list_entries(reader, inode.id, 0, kBatch));
    levels.push_back({inode.id, path.size(), std::move(entries)});
    return {};
  };

  TRY(enter(TRY(load_inode(reader, start))));
  while (!levels.empty()) {
    Level& level = levels.back();
    if (level.next == kBatch) {
      level.entries =
          TRY(list_entries(reader, level.directory, level.entries.back().cookie, kBatch));
      level.next = 0;
    }
    if (level.next == level.entries.size()) {
      levels.pop_back();
      continue;
    }
    const DirectoryEntry& entry = level.entries[level.next++];
    path.resize(level.path_length);
    path += entry.name;
    Result<Inode> inode = load_inode(reader, entry.id);
    if (!inode.is(Errc::not_found)) TRY(enter(TRY(std::move(inode))));
  }
  return {};
}

}  // namespace ckptfs::fs
