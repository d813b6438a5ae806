// What check asks of history.

#include <unordered_set>

#include "ckptfs/fs/depth.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/history/nodes.h"
#include "ckptfs/history/parts.h"
#include "ckptfs/history/records.h"

namespace ckptfs::history {
namespace {

using kv::Table;

Status check_tree(kv::Reader& reader, const Entry& root, std::string path, const CheckFile& check,
                  std::unordered_set<TreeId>& sound) {
  struct Level {
    TreeId tree;
    size_t path_length = 0;
    std::vector<Entry> entries;
    uint64_t faults_before = 0;
    size_t next = 0;
  };
  std::vector<Level> levels;
  uint64_t faults = 0;
  const auto enter = [&](const Entry& entry) -> Status {
    if (entry.inode.is_file()) {
      if (!TRY(check(fs::abridged(path), entry.inode.content))) ++faults;
    } else if (entry.tree.id && !sound.contains(entry.tree.id)) {
      std::vector<Entry> entries = TRY(children_of(reader, entry));
      levels.push_back({entry.tree.id, path.size(), std::move(entries), faults});
    }
    return {};
  };

  TRY(enter(root));
  while (!levels.empty()) {
    Level& level = levels.back();
    if (level.next == level.entries.size()) {
      if (faults == level.faults_before) sound.insert(level.tree);
      levels.pop_back();
      continue;
    }
    const Entry entry = std::move(level.entries[level.next++]);
    path.resize(level.path_length);
    path += "/" + entry.name();
    TRY(enter(entry));
  }
  return {};
}

}  // namespace

Status check_kept_files(History& history, InodeId directory, const CheckFile& check) {
  Parts& parts = history.parts();
  const Reading reading(parts);
  Ancestry ancestry(parts.engine);
  std::unordered_set<TreeId> sound;
  for (Table table : kKeptTables) {
    TRY(for_each_kept(parts.engine, table, [&](const Kept& kept) -> Status {
      if (sound.contains(kept.root.tree.id)) return {};
      const std::optional<Path> path = TRY(ancestry.path(directory, kept.directory));
      if (!path) return {};
      const std::string inner =
          fmt::format("{}/{}/{}", fs::kReservedName, kept.folder(), kept.listed_name());
      return check_tree(parts.engine, kept.root,
                        join_path(join_path(path_text(*path), kept.path), inner), check, sound);
    }));
  }
  return {};
}

Status audit_trees(kv::Reader& reader, fs::Audit& audit) {
  std::unordered_map<TreeId, uint64_t> counts;
  const auto count = [&](const Entry& entry) -> Status {
    if (entry.inode.content) ++audit.content_references[entry.inode.content];
    ++counts[entry.tree.id];
    return {};
  };
  for (Table table : kKeptTables) {
    TRY(for_each_kept(reader, table, [&](const Kept& kept) { return count(kept.root); }));
  }
  std::unordered_set<TreeId> unused;
  TRY(for_each(reader, all_of(Table::unused_tree), [&](const kv::Row& record) -> Status {
    unused.insert({WireReader(record.value).varint()});
    return {};
  }));
  TRY(for_each(reader, all_of(Table::head), [&](const kv::Row& record) -> Status {
    ++counts[TRY(decode_head(record.value)).tree.id];
    return {};
  }));
  TRY(for_each(reader, all_of(Table::tree), [&](const kv::Row& record) -> Status {
    const Node node = TRY(decode_node(record.value));
    for (const Tree& child : node.children) ++counts[child.id];
    for (const Entry& entry : node.entries) TRY(count(entry));
    return {};
  }));
  TRY(for_each(reader, all_of(Table::tree), [&](const kv::Row& record) -> Status {
    const TreeId id{kv::fields_of(record.key).fixed64()};
    const uint64_t counted = counts[id];
    counts.erase(id);
    if (TRY(tree_references(reader, id)) != counted || (counted == 0 && !unused.contains(id))) {
      audit.problems.push_back(
          fmt::format("tree {} miscounts its {} references", id.value, counted));
      audit.mends.emplace_back([id, counted](kv::Transaction& transaction) {
        return set_tree_references(transaction, id, counted);
      });
    }
    return {};
  }));
  for (const auto& [id, references] : counts) {
    if (id)
      audit.problems.push_back(fmt::format("tree {} is referred to but has no record", id.value));
  }
  return {};
}

}  // namespace ckptfs::history
