#include "ckptfs/history/inspect.h"

#include <unordered_set>

#include "ancestry.h"
#include "ckptfs/fs/depth.h"
#include "nodes.h"
#include "parts.h"
#include "records.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr std::array kKeptTables = {Table::version, Table::snapshot, Table::interrupted};

enum Holder : uint8_t {
  kLive = 1,
  kVersions = 2,
  kSnapshots = 4,
  kVersionsAbove = 8,
  kOthers = 16
};

struct Marker {
  Parts& parts;
  store::Inspector& inspector;
  Progress& progress;
  std::unordered_map<TreeId, uint8_t> marked;

  Status mark_file(const fs::Inode& file, Holder holder) {
    TRY(progress.keep_going());
    Result<store::ContentPtr> content = parts.store.content(file.content);
    if (content.is(Errc::not_found)) return {};  // It has just been replaced.
    return inspector.mark(TRY(std::move(content)), holder);
  }

  Status mark(const Entry& root, Holder holder) {
    TRY(mark_file(root.inode, holder));
    for (std::vector<Tree> pending = {root.tree}; !pending.empty();) {
      const Tree tree = pending.back();
      pending.pop_back();
      if (!tree.id || (std::exchange(marked[tree.id], marked[tree.id] | holder) & holder) != 0)
        continue;
      const Node node = TRY(load_node(parts.engine, tree));
      pending.insert(pending.end(), node.children.begin(), node.children.end());
      for (const Entry& entry : node.entries) {
        TRY(mark_file(entry.inode, holder));
        pending.push_back(entry.tree);
      }
    }
    return {};
  }
};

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

Result<Holdings> measure_holdings(History& history, InodeId subject, store::Inspector& inspector,
                                  Progress& progress) {
  Parts& parts = history.parts();
  const Reading reading(parts);
  Ancestry ancestry(parts.engine);
  Subtrees subtree(ancestry, subject);
  const std::vector<InodeId> chain = TRY(ancestry.chain(subject));
  const std::unordered_set<InodeId> ancestors(chain.begin(), chain.end());
  Marker marker{parts, inspector, progress};
  TRY(fs::for_each_inode(parts.engine, [&](const fs::Inode& inode) -> Status {
    if (!inode.content || inode.names == 0) return {};
    const bool here = inode.id == subject || TRY(subtree.contain(inode.place.directory));
    return marker.mark_file(inode, here ? kLive : kOthers);
  }));
  for (Table table : kKeptTables) {
    TRY(for_each_kept(parts.engine, table, [&](const Kept& kept) -> Status {
      const bool snapshot = table == Table::snapshot;
      if (!TRY(ancestry.is_live(kept.directory))) return {};  // It is about to go.
      if (TRY(subtree.contain(kept.directory)))
        return marker.mark(kept.root, snapshot ? kSnapshots : kVersions);
      const bool above = !snapshot && ancestors.contains(kept.directory);
      return marker.mark(kept.root, above ? kVersionsAbove : kOthers);
    }));
  }

  Holdings holdings;
  for (const auto& [holders, bytes] : inspector.marked_bytes()) {
    for (auto [holder, share] :
         {std::pair(kLive, &holdings.live), std::pair(kVersions, &holdings.versions),
          std::pair(kSnapshots, &holdings.snapshots)}) {
      if ((holders & holder) != 0) share->holds += bytes;
      if (holders == holder) share->only += bytes;
    }
    if ((holders & (kLive | kVersions | kSnapshots)) == 0 || (holders & kOthers) != 0) continue;
    ((holders & kVersionsAbove) != 0 ? holdings.held_above : holdings.together) += bytes;
  }
  return holdings;
}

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
  TRY(for_each(reader, all_of(Table::unused_tree), [&](const kv::Entry& record) -> Status {
    unused.insert({WireReader(record.value).varint()});
    return {};
  }));
  TRY(for_each(reader, all_of(Table::head), [&](const kv::Entry& record) -> Status {
    ++counts[TRY(decode_head(record.value)).tree.id];
    return {};
  }));
  TRY(for_each(reader, all_of(Table::tree), [&](const kv::Entry& record) -> Status {
    const Node node = TRY(decode_node(record.value));
    for (const Tree& child : node.children) ++counts[child.id];
    for (const Entry& entry : node.entries) TRY(count(entry));
    return {};
  }));
  TRY(for_each(reader, all_of(Table::tree), [&](const kv::Entry& record) -> Status {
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
