#include "ckptfs/history/access.h"

#include <algorithm>

#include "ckptfs/base/units.h"
#include "ckptfs/history/ancestry.h"

namespace ckptfs::history {
namespace {

Failure denied(std::string_view path) {
  return fail(Errc::denied, "{}: permission denied", path.empty() ? "." : printable(path));
}

// Whether the live tree has this very entry in the same place.
Result<bool> is_unchanged(kv::Reader& reader, const Entry& entry) {
  const std::optional<Entry> now = TRY(live_entry(reader, entry.inode.place));
  return now && now->inode.id == entry.inode.id && now->inode.content == entry.inode.content &&
         (entry.is_directory() || now->xattrs == entry.xattrs);
}

// An editor saves a file by putting a new inode in its place.
Result<fs::Inode> narrowed_by_successor(kv::Reader& reader, fs::Inode inode) {
  const std::optional<Entry> now = TRY(live_entry(reader, inode.place));
  if (now && now->inode.uid == inode.uid)
    inode.mode &= now->inode.mode | ~static_cast<mode_t>(S_IRWXG | S_IRWXO);
  return inode;
}

}  // namespace

Result<fs::Inode> narrowed(kv::Reader& reader, const Entry& entry) {
  fs::Inode inode = entry.inode;
  if (entry.live) return inode;
  inode.mode &= ~static_cast<mode_t>(inode.is_directory() ? S_ISUID : S_ISUID | S_ISGID);
  Result<fs::Inode> loaded = fs::load_inode(reader, inode.id);
  if (loaded.is(Errc::not_found) || (loaded && loaded->names == 0))
    return narrowed_by_successor(reader, std::move(inode));
  const fs::Inode now = TRY(std::move(loaded));

  // Give each present class (owner, group, other) the least that any of its members had then.
  const mode_t owner = inode.mode >> 6 & 7;
  const mode_t group = inode.mode >> 3 & 7;
  const mode_t other = inode.mode & 7;
  const bool same_owner = now.uid == inode.uid;
  const bool same_group = now.gid == inode.gid;
  const mode_t former_owner = same_owner ? 7 : owner;
  const mode_t allowed = (same_owner ? owner : group & other) << 6 |
                         (former_owner & (same_group ? group : group & other)) << 3 |
                         (former_owner & (same_group ? other : group & other));
  inode.mode = (inode.mode & ~static_cast<mode_t>(ACCESSPERMS)) | (now.mode & allowed);
  inode.uid = now.uid;
  inode.gid = now.gid;
  return inode;
}

Access::Access(const fs::Caller& caller, fs::Processes& processes)
    : uid_(caller.uid), gid_(caller.gid), groups_(processes.groups_of(caller.thread)) {}

Result<bool> Access::may_see(kv::Reader& reader, const Entry& entry) const {
  if (entry.live || entry.is_versioned_directory || owns(entry.inode)) return true;
  if (entry.snapshot_owner == 0U || entry.snapshot_owner == entry.inode.uid) return true;
  return is_unchanged(reader, entry);
}

Status Access::require(const fs::Inode& inode, int wanted, std::string_view path) const {
  const bool in_group =
      inode.gid == gid_ || std::count(groups_.begin(), groups_.end(), inode.gid) > 0;
  const auto given = static_cast<int>(inode.mode >> (inode.uid == uid_ ? 6 : in_group ? 3 : 0));
  return is_root() || (given & wanted) == wanted ? Status() : denied(path);
}

Status Access::require_readable(kv::Reader& reader, const Entry& entry,
                                std::string_view path) const {
  if (is_root()) return {};
  if (!TRY(may_see(reader, entry)))
    return fail(Errc::denied, "permission denied: it has another user's old files");
  if (S_ISLNK(entry.inode.mode)) return {};
  const fs::Inode inode = TRY(narrowed(reader, entry));
  // An owner cannot chmod what is in history.
  if (!entry.live && owns(entry.inode) && owns(inode)) return {};
  return require(inode, entry.is_directory() ? R_OK | X_OK : R_OK, path);
}

Status Access::require_removable(const fs::Inode& directory, const fs::Inode& inode,
                                 std::string_view path) const {
  TRY(require(directory, W_OK | X_OK, path));
  return (directory.mode & S_ISVTX) == 0 || owns(directory) || owns(inode) ? Status()
                                                                           : denied(path);
}

Status Access::require_owner(const fs::Inode& directory) const {
  if (owns(directory)) return {};
  return fail(Errc::denied, "only the directory's owner (user {}) or root may change its history",
              directory.uid);
}

Status Access::require_reachable(kv::Reader& reader, InodeId directory) const {
  const std::vector<InodeId> chain = TRY(Ancestry(reader).chain(directory));
  if (chain.empty()) return fail(Errc::not_found, "the directory has been removed");
  for (InodeId id : chain) TRY(require(TRY(fs::load_inode(reader, id)), X_OK, "a directory above"));
  return {};
}

}  // namespace ckptfs::history
