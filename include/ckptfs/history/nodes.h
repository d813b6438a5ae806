#pragma once

#include "ckptfs/history/entry.h"

// The immutable records that trees are made of, and their reference counts.
namespace ckptfs::history {

constexpr size_t kFanOut = 16;

// A leaf has entries, in the order of their cookies. Any other node has kFanOut children, which
// divide its entries by the next four bits of their cookies.
struct Node {
  std::vector<Entry> entries;
  std::vector<Tree> children;
};

Result<Node> decode_node(std::string_view value);
Result<Node> load_node(kv::Reader& reader, const Tree& tree);  // Errc::not_found once it is freed.

// The caller must retain() or discard() the result, or put it in another node.
Result<Tree> add_node(kv::Transaction& transaction, const Node& node);

Result<uint64_t> tree_references(kv::Reader& reader, TreeId id);
Status set_tree_references(kv::Transaction& transaction, TreeId id, uint64_t count);
Status retain(kv::Transaction& transaction, const Tree& tree);
Status release(kv::Transaction& transaction, const Tree& tree);
Status discard(kv::Transaction& transaction, const Tree& tree);
Status retain(kv::Transaction& transaction, const Entry& entry);
Status release(kv::Transaction& transaction, const Entry& entry);

Result<bool> has_unused_nodes(kv::Reader& reader);

// Frees a batch of nodes that nothing refers to. False if that leaves none.
Result<bool> free_some_nodes(kv::Transaction& transaction);

}  // namespace ckptfs::history
