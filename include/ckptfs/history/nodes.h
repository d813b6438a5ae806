#pragma once

#include <set>

#include "ckptfs/history/entry.h"
#include "ckptfs/history/hooks.h"

// The immutable records that trees are made of, and their reference counts.
namespace ckptfs::history {

constexpr size_t kFanOut = 16;

// A gap stands for an entry that was taken out of a version. It has a name and an owner, but no
// type. Readers pass over it, and a restore leaves its name alone.
enum class Gap : uint8_t { expired = 1, purged };
inline bool is_gap(const Entry& entry) { return entry.inode.mode == 0; }
inline Gap gap_of(const Entry& gap) { return static_cast<Gap>(gap.inode.device); }
inline Entry gap_for(const Entry& entry, Gap gap) {
  return {{.uid = entry.inode.uid,
           .place = {.name = entry.name()},
           .device = static_cast<uint64_t>(gap)}};
}

// A leaf has entries, in the order of their cookies. Any other node has kFanOut children, which
// divide its entries by the next four bits of their cookies.
struct Node {
  std::vector<Entry> entries;
  std::vector<Tree> children;
};

Result<Node> decode_node(std::string_view value);
Result<Node> load_node(kv::Reader& reader, const Tree& tree);  // Errc::not_found once it is freed.

// The caller must retain() or discard() the result, or put it in another node.
Result<Tree> add_node(kv::Transaction& transaction, const Node& node, const FilePolicy& files);

Result<uint64_t> tree_references(kv::Reader& reader, TreeId id);
Status set_tree_references(kv::Transaction& transaction, TreeId id, uint64_t count);
Status retain(kv::Transaction& transaction, const Tree& tree);
Status release(kv::Transaction& transaction, const Tree& tree);
Status discard(kv::Transaction& transaction, const Tree& tree);
Status retain(kv::Transaction& transaction, const Entry& entry);
Status release(kv::Transaction& transaction, const Entry& entry);

Result<bool> has_unused_nodes(kv::Reader& reader);

// The nodes that no head or record can reach. They never become reachable again.
Result<std::set<TreeId>> unreachable_nodes(kv::Reader& reader);

// One pass over the queue of unused nodes, in which freeing a node adds its children.
struct FreeingPass {
  uint64_t end = 0;         // The last queue position to process. Zero until the pass begins.
  bool progressed = false;  // At least one entry has left the queue for good.
  bool left_some = false;
  bool done = false;
};
// Takes the pass one batch further. A node that fails `may_free` goes to the back of the queue.
Result<FreeingPass> free_some_nodes(kv::Transaction& transaction, FreeingPass pass,
                                    const std::function<bool(TreeId)>& may_free);

}  // namespace ckptfs::history
