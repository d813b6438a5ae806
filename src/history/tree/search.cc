#include "ckptfs/history/search.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "ckptfs/fs/depth.h"
#include "ckptfs/history/records.h"

namespace ckptfs::history {
namespace {

Result<Tree> with_gaps_at(kv::Transaction& transaction, const Tree& tree,
                          const std::vector<const Found*>& found, size_t depth, Gap gap,
                          const FilePolicy& files) {
  std::map<std::string, std::vector<const Found*>> by_name;
  for (const Found* one : found) {
    if (depth < one->path.size()) by_name[one->path[depth]].push_back(one);
  }
  std::vector<TreeChange> changes;
  for (const auto& [name, some] : by_name) {
    std::optional<Entry> entry = TRY(find_in(transaction, tree, name));
    if (!entry) continue;
    const auto is_this = [&](const Found* one) {
      return one->path.size() == depth + 1 && one->entry.inode.id == entry->inode.id &&
             one->entry.inode.content == entry->inode.content;
    };
    if (std::ranges::any_of(some, is_this)) {
      entry = gap_for(*entry, gap);
    } else {
      entry->tree = TRY(with_gaps_at(transaction, entry->tree, some, depth + 1, gap, files));
    }
    changes.push_back({name, std::move(entry)});
  }
  return changed_tree(transaction, tree, std::move(changes), files);
}

}  // namespace

Result<std::vector<Found>> TreeSearch::below(const Entry& directory, size_t depth) {
  if (!directory.tree.id || depth > fs::kMaxDepth) return std::vector<Found>();
  const bool compares = scope_.skips_heads && TRY(is_alive(reader_, directory));
  const Tree head = compares ? TRY(load_head(reader_, directory.inode.id)).tree : Tree();
  return in_node(directory.tree, head, depth);
}

Result<std::vector<Found>> TreeSearch::from(const Entry& entry, size_t depth) {
  const Verdict verdict = TRY(test_(entry));
  std::vector<Found> found;
  if (verdict == Verdict::take) found.push_back({{}, entry});
  if (verdict == Verdict::enter) found = TRY(below(entry, depth + 1));
  for (Found& one : found) one.path.insert(one.path.begin(), entry.name());
  return found;
}

Result<std::vector<Found>> TreeSearch::in_node(const Tree& tree, const Tree& head, size_t depth) {
  std::vector<Found> found;
  if (!tree.id || tree.id == head.id || (scope_.only_large && !is_large(tree)) ||
      (scope_.only_gaps && !tree.has_gaps))
    return found;
  // Entering it first ends a cycle, which only damage can make.
  if (const auto [known, first] = searched_.try_emplace(tree.id); !first) return known->second;
  const Node node = TRY(load_node(reader_, tree));
  // The head is not pinned, and only saves work.
  const Node beside = node.children.empty() ? Node() : load_node(reader_, head).value_or(Node());
  for (size_t i = 0; i < node.children.size(); ++i) {
    const Tree twin = beside.children.empty() ? Tree() : beside.children[i];
    std::ranges::move(TRY(in_node(node.children[i], twin, depth)), std::back_inserter(found));
  }
  for (const Entry& entry : node.entries) {
    if (scope_.only_gaps || !is_gap(entry))
      std::ranges::move(TRY(from(entry, depth)), std::back_inserter(found));
  }
  return searched_[tree.id] = std::move(found);
}

Result<Tree> with_gaps(kv::Transaction& transaction, const Tree& tree,
                       const std::vector<Found>& found, Gap gap, const FilePolicy& files) {
  std::vector<const Found*> all;
  all.reserve(found.size());
  for (const Found& one : found) all.push_back(&one);
  return with_gaps_at(transaction, tree, all, 0, gap, files);
}

Result<std::vector<Found>> gaps_below(kv::Reader& reader, const Entry& directory) {
  const auto test = [](const Entry& entry) -> Result<TreeSearch::Verdict> {
    return is_gap(entry) ? TreeSearch::Verdict::take : TreeSearch::Verdict::enter;
  };
  return TreeSearch(reader, {.only_gaps = true}, test).below(directory);
}

Status FileWalk::over(const Entry& root, const Visit& visit) {
  if (root.inode.content) return visit(root);
  for (std::vector<Tree> pending = {root.tree}; !pending.empty();) {
    const Tree tree = pending.back();
    pending.pop_back();
    if (!tree.id || (only_large_ && !is_large(tree)) || !seen_.insert(tree.id).second) continue;
    Result<Node> loaded = load_node(reader_, tree);
    if (loaded.is(Errc::not_found)) continue;
    const Node node = TRY(std::move(loaded));
    pending.insert(pending.end(), node.children.begin(), node.children.end());
    for (const Entry& entry : node.entries) {
      if (entry.inode.content) TRY(visit(entry));
      if (entry.tree.id) pending.push_back(entry.tree);
    }
  }
  return {};
}

}  // namespace ckptfs::history
