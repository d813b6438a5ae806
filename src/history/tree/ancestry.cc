#include "ckptfs/history/ancestry.h"

#include <algorithm>
#include <unordered_set>

#include "ckptfs/fs/owner.h"
#include "ckptfs/history/records.h"

namespace ckptfs::history {
namespace {

constexpr int kMaxWalks = 16;

// Owning a directory gives no right to remove other users' data below it. So its policy may
// lengthen their retention but not shorten it, and cannot turn auto-heal on for them.
Policy only_safer(const Policy& before, const Policy& after) {
  return {std::max(before.keep_last, after.keep_last),
          std::max(before.keep_within, after.keep_within),
          std::max(before.max_age, after.max_age),
          before.auto_heal && after.auto_heal,
          before.keep_every,        // Its snapshots would show their saves to others.
          before.keep_last_is_set,  // Setting a count would end the default for saves.
          before.keep_within_is_set || after.keep_within > before.keep_within,
          before.max_age_is_set || after.max_age > before.max_age};
}

}  // namespace

Result<Ancestry::Node*> Ancestry::find(InodeId directory) {
  std::vector<Node> unknown;
  std::unordered_set<InodeId> seen;
  InodeId id = directory;
  int walks = 1;
  while (id && !nodes_.contains(id)) {
    // Renames between two reads can make the way up look like a cycle. A transaction repeats what
    // it has read, so its body has to fail; the engine runs it again if the reads are out of date.
    if (!seen.insert(id).second) {
      if (++walks > kMaxWalks)
        return fail(Errc::corrupt, "directory {} lies inside itself", id.value);
      unknown.clear();
      seen.clear();
      id = directory;
      continue;
    }
    Result<fs::Inode> loaded = fs::load_inode(reader_, id);
    if (loaded.is(Errc::not_found)) return nullptr;
    fs::Inode inode = TRY(std::move(loaded));
    if (inode.names == 0) return nullptr;
    unknown.push_back({id, std::move(inode.place.name), inode.uid});
    id = id == fs::kRoot ? InodeId() : inode.place.directory;
  }
  Node* node = id ? &nodes_.at(id) : nullptr;
  for (; !unknown.empty(); unknown.pop_back()) {
    Node& child = unknown.back();
    child.parent = node;
    child.depth = node != nullptr ? node->depth + 1 : 0;
    node = &nodes_[child.id];
    *node = std::move(child);
  }
  return node;
}

Result<bool> Ancestry::is_live(InodeId directory) { return TRY(find(directory)) != nullptr; }

Result<InodeId> Ancestry::parent(InodeId directory) {
  const Node* node = TRY(find(directory));
  return node != nullptr && node->parent != nullptr ? node->parent->id : InodeId();
}

Result<size_t> Ancestry::depth(InodeId directory) {
  const Node* node = TRY(find(directory));
  return node != nullptr ? node->depth : 0;
}

Result<std::vector<InodeId>> Ancestry::chain(InodeId directory) {
  std::vector<InodeId> ids;
  for (const Node* node = TRY(find(directory)); node != nullptr; node = node->parent) {
    ids.push_back(node->id);
  }
  return ids;
}

Result<std::optional<Path>> Ancestry::path(InodeId ancestor, InodeId directory) {
  Path names;
  for (const Node* node = TRY(find(directory)); node != nullptr; node = node->parent) {
    if (node->id == ancestor) return Path(names.rbegin(), names.rend());
    names.push_back(node->name);
  }
  return std::nullopt;
}

Status Ancestry::read_policies(Node& directory) {
  std::vector<Node*> unread;
  for (Node* node = &directory; node != nullptr && !node->own; node = node->parent) {
    unread.push_back(node);
  }
  for (; !unread.empty(); unread.pop_back()) {
    Node& node = *unread.back();
    node.own = TRY(load_policy(reader_, node.id));
    if (Node* parent = node.parent) {
      node.setter_above = parent->own == PolicyFields() ? parent->setter_above : parent;
    }
  }
  return {};
}

Result<Policy> Ancestry::inherited_policy(InodeId directory) {
  Policy policy;
  Node* node = TRY(find(directory));
  if (node == nullptr) return policy;
  TRY(read_policies(*node));
  std::vector<const Node*> setters;
  for (const Node* above = node->setter_above; above != nullptr; above = above->setter_above) {
    setters.push_back(above);
  }
  for (; !setters.empty(); setters.pop_back()) {
    const uid_t owner = setters.back()->owner;
    const Policy set = policy.with(*setters.back()->own);
    const bool entitled = owner == node->owner || fs::owns_the_store(owner);
    policy = entitled ? set : only_safer(policy, set);
  }
  return policy;
}

Result<Policy> Ancestry::policy(InodeId directory) {
  const Node* node = TRY(find(directory));
  if (node == nullptr) return Policy();
  const Policy inherited = TRY(inherited_policy(directory));
  return inherited.with(*node->own);
}

Result<bool> Subtrees::contain(InodeId directory) {
  if (!TRY(ancestry_.is_live(directory))) return false;
  std::vector<InodeId> passed;
  bool found = false;
  for (InodeId id = directory; id && !found; id = TRY(ancestry_.parent(id))) {
    if (const auto known = known_.find(id); known != known_.end()) {
      found = known->second;
      break;
    }
    passed.push_back(id);
    found = TRY(is_top_(id));
  }
  for (InodeId id : passed) known_[id] = found;
  return found;
}

std::string path_text(const Path& path) {
  std::string text;
  for (const std::string& name : path) text += (text.empty() ? "" : "/") + name;
  return text;
}

}  // namespace ckptfs::history
