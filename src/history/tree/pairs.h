#pragma once

#include <algorithm>

#include "ckptfs/fs/depth.h"
#include "ckptfs/history/tree.h"

// Two states of a directory, side by side.
namespace ckptfs::history {

inline bool same_type(const Entry& a, const Entry& b) {
  return (a.inode.mode & S_IFMT) == (b.inode.mode & S_IFMT);
}

// Compares metadata only, so equal bytes in different contents count as different.
inline bool same_bytes(const Entry& a, const Entry& b) {
  return a.inode.content == b.inode.content && a.inode.symlink_target == b.inode.symlink_target &&
         a.inode.device == b.inode.device;
}

inline bool same_ownership(const Entry& a, const Entry& b) {
  return a.inode.mode == b.inode.mode && a.inode.uid == b.inode.uid && a.inode.gid == b.inode.gid &&
         a.xattrs == b.xattrs;
}

// Visits each name in either directory, in order. A directory or a child that is missing is null.
// Passes over names that are gaps on either side. Fails at fs::kMaxDepth, which bounds the callers'
// recursion.
template <class Visit>
Status for_each_pair(kv::Reader& reader, const Entry* left, const Entry* right,
                     std::string_view path, const Visit& visit) {
  if (static_cast<size_t>(std::count(path.begin(), path.end(), '/')) >= fs::kMaxDepth) {
    return fail(Errc::name_too_long, "the tree is more than {} directories deep", fs::kMaxDepth);
  }
  const std::vector<Entry> lefts =
      left != nullptr ? TRY(children_of(reader, *left)) : std::vector<Entry>();
  const std::vector<Entry> rights =
      right != nullptr ? TRY(children_of(reader, *right)) : std::vector<Entry>();
  for (auto l = lefts.begin(), r = rights.begin(); l != lefts.end() || r != rights.end();) {
    const bool take_left = r == rights.end() || (l != lefts.end() && l->name() <= r->name());
    const bool take_right = l == lefts.end() || (r != rights.end() && r->name() <= l->name());
    const Entry* one = take_left ? &*l++ : nullptr;
    const Entry* other = take_right ? &*r++ : nullptr;
    const std::string& name = (take_left ? one : other)->name();
    const Entry* lacking = !take_left ? left : !take_right ? right : nullptr;
    if (lacking == nullptr || !TRY(has_gap(reader, *lacking, name))) TRY(visit(one, other, name));
  }
  return {};
}

}  // namespace ckptfs::history
