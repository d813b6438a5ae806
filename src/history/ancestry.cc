#include "ancestry.h"

#include <algorithm>

#include "records.h"

namespace ckptfs::history {

Result<std::vector<InodeId>> Ancestry::chain(InodeId directory) {
  std::vector<InodeId> ids = {directory};
  while (ids.back() != fs::kRoot) {
    if (!places_.contains(ids.back())) {
      Result<fs::Inode> loaded = fs::load_inode(reader_, ids.back());
      if (loaded.is(Errc::not_found)) return std::vector<InodeId>();
      const fs::Inode inode = TRY(std::move(loaded));
      if (inode.names == 0) return std::vector<InodeId>();
      places_[ids.back()] = inode.place;
    }
    ids.push_back(places_.at(ids.back()).directory);
    // Renames between two reads can make what is remembered look like a loop.
    if (ids.size() > places_.size() + 1) {
      places_.clear();
      ids = {directory};
    }
  }
  return ids;
}

Result<std::optional<Path>> Ancestry::path(InodeId ancestor, InodeId directory) {
  Path names;
  for (InodeId id : TRY(chain(directory))) {
    if (id == ancestor) return Path(names.rbegin(), names.rend());
    if (id != fs::kRoot) names.push_back(places_.at(id).name);
  }
  return std::nullopt;
}

Result<Policy> Ancestry::policy(InodeId directory) {
  std::vector<InodeId> ids = TRY(chain(directory));
  std::reverse(ids.begin(), ids.end());
  Policy policy;
  for (InodeId id : ids) {
    if (!policies_.contains(id)) policies_[id] = TRY(load_policy(reader_, id));
    policy = policy.with(policies_.at(id));
  }
  return policy;
}

std::string path_text(const Path& path) {
  std::string text;
  for (const std::string& name : path) text += (text.empty() ? "" : "/") + name;
  return text;
}

}  // namespace ckptfs::history
