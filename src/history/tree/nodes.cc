#include "ckptfs/history/nodes.h"

#include <deque>
#include <unordered_map>

#include "ckptfs/kv/id_allocator.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/content.h"

namespace ckptfs::history {
namespace {

using kv::counter_key;
using kv::Table;

constexpr uint64_t kHasChildren = 1;

constexpr std::string_view kTrees = "tree";
// Unused trees wait in a numbered queue, since a scan would step over every earlier tombstone.
constexpr std::string_view kLinedUp = "trees unused";
constexpr std::string_view kServed = "trees freed";

std::string place_in_line(uint64_t number) {
  return key_in(Table::unused_tree).fixed64(number).take();
}

Result<uint64_t> increment(kv::Transaction& transaction, std::string_view counter) {
  return kv::IdAllocator::skip(transaction, counter, 1);
}

void add_totals(Tree& sum, const Tree& part) {
  sum.entries += part.entries;
  sum.files += part.files;
  sum.bytes += part.bytes;
  sum.tensor_files += part.tensor_files;
  sum.has_gaps = sum.has_gaps || part.has_gaps;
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

Result<Tree> add_node(kv::Transaction& transaction, const Node& node, const FilePolicy& files) {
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
    add_totals(tree,
               is_gap(entry) ? Tree{.entries = 1, .has_gaps = true} : totals_of(entry, files));
    TRY(retain(transaction, entry));
  }
  if (tree.entries == 0) return Tree();
  tree.id = {TRY(transaction.new_id(kTrees))};
  transaction.put(key_of(Table::tree, tree.id), out.take());
  return tree;
}

Result<uint64_t> tree_references(kv::Reader& reader, TreeId id) {
  return read_number(reader, key_of(Table::tree_references, id));
}

Status set_tree_references(kv::Transaction& transaction, TreeId id, uint64_t count) {
  const std::string key = key_of(Table::tree_references, id);
  if (count > 0) {
    transaction.put(key, WireWriter().varint(count).take());
  } else {
    transaction.remove(key);
    const uint64_t place = TRY(increment(transaction, kLinedUp));
    transaction.put(place_in_line(place), WireWriter().varint(id.value).take());
  }
  return {};
}

Status retain(kv::Transaction& transaction, const Tree& tree) {
  if (!tree.id) return {};
  return set_tree_references(transaction, tree.id, TRY(tree_references(transaction, tree.id)) + 1);
}

Status release(kv::Transaction& transaction, const Tree& tree) {
  if (!tree.id) return {};
  const uint64_t count = TRY(tree_references(transaction, tree.id));
  if (count == 0) return fail(Errc::corrupt, "tree {} is released too often", tree.id.value);
  return set_tree_references(transaction, tree.id, count - 1);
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

Result<bool> has_unused_nodes(kv::Reader& reader) {
  const uint64_t served = TRY(read_number(reader, counter_key(kServed)));
  return served < TRY(read_number(reader, counter_key(kLinedUp)));
}

namespace {

Result<std::set<TreeId>> walk_from_unused(kv::Reader& reader, uint64_t served) {
  std::deque<TreeId> pending;
  TRY(for_each(reader, {place_in_line(served + 1), all_of(Table::unused_tree).end},
               [&](const kv::Row& row) {
                 pending.push_back({WireReader(row.value).varint()});
                 return Status();
               }));

  std::set<TreeId> unreachable;
  std::unordered_map<TreeId, uint64_t> lost_references;
  const auto release_child = [&](const Tree& child) {
    if (!child.id) return;
    ++lost_references[child.id];
    pending.push_back(child.id);
  };
  for (; !pending.empty(); pending.pop_front()) {
    const TreeId id = pending.front();
    if (unreachable.contains(id) || TRY(tree_references(reader, id)) > lost_references[id])
      continue;
    unreachable.insert(id);
    // Ignore an unreadable node here: free_some_nodes() reports it.
    const Node node = load_node(reader, {id}).value_or(Node());
    for (const Tree& child : node.children) release_child(child);
    for (const Entry& entry : node.entries) release_child(entry.tree);
  }
  return unreachable;
}

}  // namespace

Result<std::set<TreeId>> unreachable_nodes(kv::Reader& reader) {
  constexpr int kTries = 8;
  // If another freer has been at work meanwhile, the walk may have subtracted a reference twice.
  for (int tries = 0; tries < kTries; ++tries) {
    const uint64_t served = TRY(read_number(reader, counter_key(kServed)));
    std::set<TreeId> unreachable = TRY(walk_from_unused(reader, served));
    if (TRY(read_number(reader, counter_key(kServed))) == served) return unreachable;
  }
  return std::set<TreeId>();
}

Result<FreeingPass> free_some_nodes(kv::Transaction& transaction, FreeingPass pass,
                                    const std::function<bool(TreeId)>& may_free) {
  constexpr int kBatch = 32;
  if (pass.end == 0) pass.end = TRY(read_number(transaction, counter_key(kLinedUp)));
  for (int done = 0; done < kBatch; ++done) {
    pass.done = TRY(read_number(transaction, counter_key(kServed))) >= pass.end;
    if (pass.done) break;
    const std::string place = place_in_line(TRY(increment(transaction, kServed)));
    const Tree tree{{TRY(read_number(transaction, place))}};
    transaction.remove(place);
    // The node may have been retained again, or have been queued twice.
    Result<Node> loaded = load_node(transaction, tree);
    const bool unused =
        !loaded.is(Errc::not_found) && TRY(tree_references(transaction, tree.id)) == 0;
    if (unused && !may_free(tree.id)) {
      TRY(set_tree_references(transaction, tree.id, 0));
      pass.left_some = true;
      continue;
    }
    pass.progressed = true;
    if (!unused) continue;
    const Node node = TRY(std::move(loaded));
    for (const Tree& child : node.children) TRY(release(transaction, child));
    for (const Entry& entry : node.entries) TRY(release(transaction, entry));
    transaction.remove(key_of(Table::tree, tree.id));
    pass.end = TRY(read_number(transaction, counter_key(kLinedUp)));
  }
  return pass;
}

}  // namespace ckptfs::history
