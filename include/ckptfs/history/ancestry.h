#pragma once

#include <unordered_map>

#include "ckptfs/history/policy.h"
#include "ckptfs/history/tree.h"

namespace ckptfs::history {

// Where live directories are and which policy they have, remembered for one piece of work. Each
// directory is read once, so asking about all of a tree takes linear time however deep it is.
class Ancestry {
 public:
  explicit Ancestry(kv::Reader& reader) : reader_(reader) {}

  Result<bool> is_live(InodeId directory);

  // For the root and for a removed directory, the parent is none and the depth is zero.
  Result<InodeId> parent(InodeId directory);
  Result<size_t> depth(InodeId directory);

  // The directory, its parent, and so on up to the root. Empty if it has been removed. chain() and
  // path() take time linear in the depth.
  Result<std::vector<InodeId>> chain(InodeId directory);

  // None unless `directory` is `ancestor` or lies below it.
  Result<std::optional<Path>> path(InodeId ancestor, InodeId directory);

  Result<Policy> policy(InodeId directory);
  Result<Policy> inherited_policy(InodeId directory);

 private:
  struct Node {
    InodeId id;
    std::string name;
    uid_t owner = 0;
    Node* parent = nullptr;
    size_t depth = 0;

    std::optional<PolicyFields> own;  // Loaded on demand, with its ancestors' policies.
    Node* setter_above = nullptr;     // The nearest ancestor that sets anything.
  };

  // Null if it has been removed.
  Result<Node*> find(InodeId directory);
  Status read_policies(Node& directory);

  kv::Reader& reader_;
  std::unordered_map<InodeId, Node> nodes_;
};

// The live directories at or below any that passes `is_top`, which runs at most once for each.
class Subtrees {
 public:
  using Test = std::function<Result<bool>(InodeId)>;

  Subtrees(Ancestry& ancestry, Test is_top) : ancestry_(ancestry), is_top_(std::move(is_top)) {}
  Subtrees(Ancestry& ancestry, InodeId top)
      : Subtrees(ancestry, [top](InodeId id) { return id == top; }) {}

  Result<bool> contain(InodeId directory);

 private:
  Ancestry& ancestry_;
  const Test is_top_;
  std::unordered_map<InodeId, bool> known_;
};

std::string path_text(const Path& path);

}  // namespace ckptfs::history
