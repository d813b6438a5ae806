#include "ckptfs/history/tree.h"

#include <algorithm>
#include <map>

#include "ckptfs/base/units.h"
#include "ckptfs/history/nodes.h"

namespace ckptfs::history {
namespace {

constexpr size_t kMaxLeafEntries = 32;
constexpr int kMaxDepth = 15;  // A cookie has 63 bits.

size_t branch_of(uint64_t cookie, int depth) { return (cookie >> (59 - 4 * depth)) % kFanOut; }

Result<Node> load_at(kv::Reader& reader, const Tree& tree, int depth) {
  Node node = TRY(load_node(reader, tree));
  if (depth >= kMaxDepth && !node.children.empty())
    return fail(Errc::corrupt, "a tree is too deep");
  return node;
}

enum class Gaps { listed, hidden };

// Lists entries past the cookie `after`. Only its own branch needs filtering; later ones follow it.
Status collect(kv::Reader& reader, const Tree& tree, int depth, uint64_t after, size_t limit,
               Gaps gaps, std::vector<Entry>& found) {
  Node node = TRY(load_at(reader, tree, depth));
  for (Entry& entry : node.entries) {
    if (is_gap(entry) && gaps == Gaps::hidden) continue;
    if (found.size() < limit && fs::cookie_of(entry.name()) > after)
      found.push_back(std::move(entry));
  }
  if (node.children.empty()) return {};
  for (size_t branch = branch_of(after, depth); branch < kFanOut && found.size() < limit;
       ++branch) {
    TRY(collect(reader, node.children[branch], depth + 1, std::exchange(after, 0), limit, gaps,
                found));
  }
  return {};
}

std::string encoded(const Entry& entry) {
  WireWriter out;
  write_entry(out, entry);
  return out.take();
}

// False if nothing differs.
bool apply(std::vector<Entry>& entries, std::vector<TreeChange>& changes) {
  std::map<std::pair<uint64_t, std::string>, Entry> ordered;
  for (Entry& entry : entries) ordered[{fs::cookie_of(entry.name()), entry.name()}] = entry;
  bool differs = false;
  for (TreeChange& change : changes) {
    const std::pair key(fs::cookie_of(change.name), change.name);
    const auto old = ordered.extract(key);
    differs = differs || old.empty() == change.entry.has_value() ||
              (old && encoded(old.mapped()) != encoded(*change.entry));
    if (change.entry) ordered[key] = std::move(*change.entry);
  }
  entries.clear();
  for (auto& [key, entry] : ordered) entries.push_back(std::move(entry));
  return differs;
}

Result<Tree> change_at(kv::Transaction& transaction, const Tree& tree, int depth,
                       std::vector<TreeChange> changes, const FilePolicy& files) {
  if (changes.empty()) return tree;
  Node node = TRY(load_at(transaction, tree, depth));
  if (node.children.empty()) {
    if (!apply(node.entries, changes)) return tree;
    if (node.entries.size() <= kMaxLeafEntries || depth == kMaxDepth)
      return add_node(transaction, node, files);
    changes.clear();
    for (Entry& entry : node.entries) changes.push_back({entry.name(), std::move(entry)});
    node = {.children = std::vector<Tree>(kFanOut)};
  }
  std::vector<std::vector<TreeChange>> branches(kFanOut);
  for (TreeChange& change : changes) {
    branches[branch_of(fs::cookie_of(change.name), depth)].push_back(std::move(change));
  }
  bool differs = false;
  for (size_t branch = 0; branch < kFanOut; ++branch) {
    Tree& child = node.children[branch];
    const TreeId old = child.id;
    child = TRY(change_at(transaction, child, depth + 1, std::move(branches[branch]), files));
    differs = differs || child.id != old;
  }
  if (!differs) return tree;
  const Tree inner = TRY(add_node(transaction, node, files));
  if (inner.entries > kMaxLeafEntries / 2) return inner;
  Node leaf;
  TRY(collect(transaction, inner, depth, 0, SIZE_MAX, Gaps::listed, leaf.entries));
  TRY(discard(transaction, inner));
  return add_node(transaction, leaf, files);
}

Result<std::optional<Entry>> find_entry_or_gap(kv::Reader& reader, const Tree& tree,
                                               std::string_view name) {
  Node node = TRY(load_node(reader, tree));
  for (int depth = 0; !node.children.empty(); ++depth) {
    node = TRY(load_at(reader, node.children[branch_of(fs::cookie_of(name), depth)], depth + 1));
  }
  for (Entry& entry : node.entries) {
    if (entry.name() == name) return std::move(entry);
  }
  return std::nullopt;
}

}  // namespace

Result<std::optional<Entry>> find_in(kv::Reader& reader, const Tree& tree, std::string_view name) {
  std::optional<Entry> found = TRY(find_entry_or_gap(reader, tree, name));
  if (found && is_gap(*found)) found.reset();
  return found;
}

Result<bool> has_gap(kv::Reader& reader, const Entry& directory, std::string_view name) {
  if (!directory.tree.has_gaps) return false;
  const std::optional<Entry> found = TRY(find_entry_or_gap(reader, directory.tree, name));
  return found && is_gap(*found);
}

Result<std::vector<Entry>> list_in(kv::Reader& reader, const Tree& tree, uint64_t after_cookie,
                                   size_t limit) {
  std::vector<Entry> entries;
  if (after_cookie < INT64_MAX)
    TRY(collect(reader, tree, 0, after_cookie, limit, Gaps::hidden, entries));
  return entries;
}

Result<Tree> changed_tree(kv::Transaction& transaction, const Tree& tree,
                          std::vector<TreeChange> changes, const FilePolicy& files) {
  return change_at(transaction, tree, 0, std::move(changes), files);
}

Result<Tree> tree_without(kv::Transaction& transaction, const Tree& tree,
                          std::span<const std::string> path, const FilePolicy& files) {
  std::optional<Entry> entry = TRY(find_in(transaction, tree, path.front()));
  if (!entry || !entry->is_directory()) return tree;
  if (path.size() > 1) {
    entry->tree = TRY(tree_without(transaction, entry->tree, path.subspan(1), files));
  } else {
    entry.reset();
  }
  return changed_tree(transaction, tree, {{path.front(), std::move(entry)}}, files);
}

Result<std::optional<Entry>> child_of(kv::Reader& reader, const Entry& directory,
                                      const std::string& name) {
  if (!directory.is_directory()) return std::nullopt;
  if (directory.live) return live_entry(reader, fs::Place{directory.inode.id, name});
  std::optional<Entry> child = TRY(find_in(reader, directory.tree, name));
  if (child) child->snapshot_owner = directory.snapshot_owner;
  return child;
}

Status for_each_child(kv::Reader& reader, const Entry& directory,
                      const std::function<void(Entry)>& visit) {
  constexpr size_t kBatch = 4096;
  const InodeId id = directory.inode.id;
  for (uint64_t cookie = 0, count = kBatch; count == kBatch && child_count(directory) > 0;) {
    if (!directory.live) {
      std::vector<Entry> batch = TRY(list_in(reader, directory.tree, cookie, kBatch));
      count = batch.size();
      if (count > 0) cookie = fs::cookie_of(batch.back().name());
      for (Entry& child : batch) {
        child.snapshot_owner = directory.snapshot_owner;
        visit(std::move(child));
      }
      continue;
    }
    std::vector<fs::DirectoryEntry> batch = TRY(fs::list_entries(reader, id, cookie, kBatch));
    count = batch.size();
    if (count > 0) cookie = batch.back().cookie;
    for (fs::DirectoryEntry& found : batch) {
      Result<Entry> loaded = live_entry(reader, found.id);
      if (loaded.is(Errc::not_found)) continue;
      Entry child = TRY(std::move(loaded));
      child.inode.place = {id, std::move(found.name)};
      visit(std::move(child));
    }
  }
  return {};
}

Result<std::optional<Entry>> entry_at(kv::Reader& reader, const Entry& directory,
                                      std::string_view path) {
  std::optional<Entry> entry = directory;
  for (const std::string& name : TRY(split_path(path))) {
    if (entry) entry = TRY(child_of(reader, *entry, name));
  }
  return entry;
}

Result<std::vector<Entry>> children_of(kv::Reader& reader, const Entry& directory) {
  std::vector<Entry> children;
  TRY(for_each_child(reader, directory,
                     [&](Entry child) { children.push_back(std::move(child)); }));
  std::sort(children.begin(), children.end(), [](auto& a, auto& b) { return a.name() < b.name(); });
  return children;
}

Result<Path> split_path(std::string_view path) {
  Path names;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (name == "..")
      return fail(Errc::invalid, "'{}' leads out of its directory", printable(path));
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  return names;
}

std::string join_path(std::string_view directory, std::string_view name) {
  return fmt::format("{}{}{}", directory, directory.empty() || name.empty() ? "" : "/", name);
}

}  // namespace ckptfs::history
