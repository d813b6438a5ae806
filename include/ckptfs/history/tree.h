#pragma once

#include <span>

#include "ckptfs/history/entry.h"
#include "ckptfs/history/hooks.h"

// Trees are radix trees over the entries' cookies, so a change copies a few small nodes however
// large the directory is.
namespace ckptfs::history {

Result<std::optional<Entry>> find_in(kv::Reader& reader, const Tree& tree, std::string_view name);
Result<std::vector<Entry>> list_in(kv::Reader& reader, const Tree& tree, uint64_t after_cookie,
                                   size_t limit);

// Whether the name was taken out of this recorded directory.
Result<bool> has_gap(kv::Reader& reader, const Entry& directory, std::string_view name);

struct TreeChange {
  std::string name;
  std::optional<Entry> entry;  // None to remove it.
};

// Returns `tree` itself if nothing differs. A new tree must be retained, as for add_node().
Result<Tree> changed_tree(kv::Transaction& transaction, const Tree& tree,
                          std::vector<TreeChange> changes, const FilePolicy& files);

using Path = std::vector<std::string>;
Result<Tree> tree_without(kv::Transaction& transaction, const Tree& tree,
                          std::span<const std::string> path, const FilePolicy& files);

// These work on live directories too. The children come sorted by name.
Result<std::optional<Entry>> child_of(kv::Reader& reader, const Entry& directory,
                                      const std::string& name);
Result<std::vector<Entry>> children_of(kv::Reader& reader, const Entry& directory);
// Visits the children unsorted, in bounded memory.
Status for_each_child(kv::Reader& reader, const Entry& directory,
                      const std::function<void(Entry)>& visit);
inline uint64_t child_count(const Entry& directory) {
  return directory.live ? directory.inode.entries : directory.tree.entries;
}

// None if any name on the way is missing.
Result<std::optional<Entry>> entry_at(kv::Reader& reader, const Entry& directory,
                                      std::string_view path);

// Refuses "..".
Result<Path> split_path(std::string_view path);
std::string join_path(std::string_view directory, std::string_view name);

}  // namespace ckptfs::history
