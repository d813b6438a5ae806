// History's part of the `check` command.

#include <unordered_set>

#include "ckptfs/fs/depth.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/history/nodes.h"
#include "ckptfs/history/records.h"

namespace ckptfs::history {
namespace {

using kv::Table;

// Errc::not_found if a part of the record's tree has been freed.
Status check_tree(kv::Reader& reader, store::Store& store, const VersionRecord& record,
                  std::string path, const CheckFile& check, std::unordered_set<TreeId>& sound) {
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
      const Result<store::ContentPtr> content = store.content(entry.inode.content);
      if (content.is(Errc::not_found) && !TRY(still_exists(reader, record)))
        return Failure(content.error());
      if (!TRY(check(fs::abridged(path), content))) ++faults;
    } else if (entry.tree.id && !sound.contains(entry.tree.id)) {
      std::vector<Entry> entries = TRY(children_of(reader, entry));
      levels.push_back({entry.tree.id, path.size(), std::move(entries), faults});
    }
    return {};
  };

  TRY(enter(record.root));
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

Status check_recorded_files(kv::Reader& reader, store::Store& store, InodeId directory,
                            const CheckFile& check) {
  Ancestry ancestry(reader);
  std::unordered_set<TreeId> sound;
  for (Table table : kVersionTables) {
    TRY(for_each_record(reader, table, [&](const VersionRecord& record) -> Status {
      if (sound.contains(record.root.tree.id)) return {};
      const std::optional<Path> path = TRY(ancestry.path(directory, record.directory));
      if (!path) return {};
      const std::string inner =
          fmt::format("{}/{}/{}", fs::kReservedName, record.folder(), record.listed_name());
      Status checked = check_tree(
          reader, store, record,
          join_path(join_path(path_text(*path), record.removal ? "" : record.path), inner), check,
          sound);
      if (checked.is(Errc::not_found) && !TRY(still_exists(reader, record))) return {};
      return checked;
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
  for (Table table : kVersionTables) {
    TRY(for_each_record(reader, table,
                        [&](const VersionRecord& record) { return count(record.root); }));
  }
  std::unordered_set<TreeId> unused;
  TRY(for_each(reader, all_of(Table::unused_tree), [&](const kv::Row& row) -> Status {
    unused.insert({WireReader(row.value).varint()});
    return {};
  }));
  TRY(for_each(reader, all_of(Table::head), [&](const kv::Row& row) -> Status {
    ++counts[TRY(decode_head(row.value)).tree.id];
    return {};
  }));
  TRY(for_each(reader, all_of(Table::tree), [&](const kv::Row& row) -> Status {
    const Node node = TRY(decode_node(row.value));
    for (const Tree& child : node.children) ++counts[child.id];
    for (const Entry& entry : node.entries) TRY(count(entry));
    return {};
  }));
  TRY(for_each(reader, all_of(Table::tree), [&](const kv::Row& row) -> Status {
    const TreeId id{kv::fields_of(row.key).fixed64()};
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
