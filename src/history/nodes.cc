#include "nodes.h"

#include "ckptfs/kv/tables.h"
#include "ckptfs/store/content.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr uint64_t kHasChildren = 1;

Result<uint64_t> read_number(kv::Reader& reader, const std::string& key) {
  const std::optional<std::string> value = TRY(reader.get(key));
  if (!value) return 0;
  WireReader in(*value);
  const uint64_t number = in.varint();
  if (!in.finished()) return fail(Errc::corrupt, "a count of trees is damaged");
  return number;
}

// Trees come and go only through the queue, so a counter there serves.
Result<TreeId> new_tree_id(kv::Transaction& transaction) {
  const std::string key = key_in(Table::counter).raw("tree").take();
  const uint64_t id = TRY(read_number(transaction, key)) + 1;
  transaction.put(key, WireWriter().varint(id).take());
  return TreeId{id};
}

void add_totals(Tree& sum, const Tree& part) {
  sum.entries += part.entries;
  sum.files += part.files;
  sum.bytes += part.bytes;
  sum.tensor_files += part.tensor_files;
}

}  // namespace

Result<Node> decode_node(std::string_view value) {
  WireReader in(value);
  Node node;
  const uint64_t flags = in.varint();
  if (flags > kHasChildren) in.reject();
  for (uint64_t left = flags == kHasChildren ? kFanOut : in.varint(); left > 0 && in.ok(); --left) {
    flags == kHasChildren ? node.children.push_back(read_tree(in))
                          : node.entries.push_back(read_entry(in));
  }
  if (!in.finished()) return fail(Errc::corrupt, "a tree's record is damaged");
  return node;
}

Result<Node> load_node(kv::Reader& reader, const Tree& tree) {
  if (!tree.id) return Node();
  const std::optional<std::string> value = TRY(reader.get(key_of(Table::tree, tree.id)));
  if (!value) return fail(Errc::not_found, "that version has been removed");
  return decode_node(*value);
}

Result<Tree> add_node(kv::Transaction& transaction, const Node& node) {
  Tree tree;
  WireWriter out;
  out.varint(node.children.empty() ? 0 : kHasChildren);
  if (node.children.empty()) out.varint(node.entries.size());
  for (const Tree& child : node.children) {
    write_tree(out, child);
    add_totals(tree, child);
    TRY(retain(transaction, child));
  }
  for (const Entry& entry : node.entries) {
    write_entry(out, entry);
    add_totals(tree, entry.totals());
    TRY(retain(transaction, entry));
  }
  if (tree.entries == 0) return Tree();
  tree.id = TRY(new_tree_id(transaction));
  transaction.put(key_of(Table::tree, tree.id), out.take());
  return tree;
}

Result<uint64_t> tree_references(kv::Reader& reader, TreeId id) {
  return read_number(reader, key_of(Table::tree_references, id));
}

Status retain(kv::Transaction& transaction, const Tree& tree) {
  if (!tree.id) return {};
  const uint64_t count = TRY(tree_references(transaction, tree.id));
  const std::string unused = key_of(Table::unused_tree, tree.id);
  if (count == 0 && TRY(transaction.get(unused))) transaction.remove(unused);
  transaction.put(key_of(Table::tree_references, tree.id), WireWriter().varint(count + 1).take());
  return {};
}

Status release(kv::Transaction& transaction, const Tree& tree) {
  if (!tree.id) return {};
  const uint64_t count = TRY(tree_references(transaction, tree.id));
  if (count == 0) return fail(Errc::corrupt, "tree {} is released too often", tree.id.value);
  const std::string key = key_of(Table::tree_references, tree.id);
  if (count > 1) {
    transaction.put(key, WireWriter().varint(count - 1).take());
  } else {
    transaction.remove(key);
    transaction.put(key_of(Table::unused_tree, tree.id), "");
  }
  return {};
}

Status discard(kv::Transaction& transaction, const Tree& tree) {
  TRY(retain(transaction, tree));
  return release(transaction, tree);
}

Status retain(kv::Transaction& transaction, const Entry& entry) {
  TRY(store::retain_again(transaction, entry.inode.content));
  return retain(transaction, entry.tree);
}

Status release(kv::Transaction& transaction, const Entry& entry) {
  TRY(store::release(transaction, entry.inode.content));
  return release(transaction, entry.tree);
}

Result<bool> free_some_nodes(kv::Transaction& transaction) {
  constexpr size_t kBatch = 32;
  const std::vector<kv::Entry> unused = TRY(transaction.scan(all_of(Table::unused_tree), kBatch));
  for (const kv::Entry& mark : unused) {
    const TreeId id{kv::fields_of(mark.key).fixed64()};
    transaction.remove(mark.key);
    if (TRY(tree_references(transaction, id)) > 0) continue;
    const Node node = TRY(load_node(transaction, {id}));
    for (const Tree& child : node.children) TRY(release(transaction, child));
    for (const Entry& entry : node.entries) TRY(release(transaction, entry));
    transaction.remove(key_of(Table::tree, id));
  }
  return !unused.empty();
}

}  // namespace ckptfs::history
