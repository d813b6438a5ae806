// History's part of the `du` command.

#include <unordered_set>

#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/history/nodes.h"
#include "ckptfs/history/records.h"

namespace ckptfs::history {
namespace {

using kv::Table;

enum Holder : uint8_t {
  kLive = 1,
  kVersions = 2,
  kSnapshots = 4,
  kVersionsAbove = 8,
  kOthers = 16
};

struct Tagger {
  kv::Reader& reader;
  store::Store& store;
  store::Inspector& inspector;
  Progress& progress;
  std::unordered_map<TreeId, uint8_t> tagged;

  Status tag_file(const fs::Inode& file, Holder holder) {
    TRY(progress.keep_going());
    Result<store::ContentPtr> content = store.content(file.content);
    if (content.is(Errc::not_found)) return {};  // It has just been replaced.
    return inspector.tag(TRY(std::move(content)), holder);
  }

  Status tag(const VersionRecord& record, Holder holder) {
    const Entry& root = record.root;
    TRY(tag_file(root.inode, holder));
    for (std::vector<Tree> pending = {root.tree}; !pending.empty();) {
      const Tree tree = pending.back();
      pending.pop_back();
      if (!tree.id || (std::exchange(tagged[tree.id], tagged[tree.id] | holder) & holder) != 0)
        continue;
      Result<Node> loaded = load_node(reader, tree);
      // The rest of a freed tree is still tagged, since other versions may share it.
      if (loaded.is(Errc::not_found) && !TRY(still_exists(reader, record))) continue;
      const Node node = TRY(std::move(loaded));
      pending.insert(pending.end(), node.children.begin(), node.children.end());
      for (const Entry& entry : node.entries) {
        TRY(tag_file(entry.inode, holder));
        pending.push_back(entry.tree);
      }
    }
    return {};
  }
};

}  // namespace

Result<Holdings> measure_holdings(kv::Reader& reader, store::Store& store, InodeId top,
                                  store::Inspector& inspector, Progress& progress) {
  Ancestry ancestry(reader);
  Subtrees subtree(ancestry, top);
  const std::vector<InodeId> chain = TRY(ancestry.chain(top));
  const std::unordered_set<InodeId> ancestors(chain.begin(), chain.end());
  Tagger tagger{reader, store, inspector, progress};
  TRY(fs::for_each_inode(reader, [&](const fs::Inode& inode) -> Status {
    if (!inode.content || inode.names == 0) return {};
    const bool here = inode.id == top || TRY(subtree.contain(inode.place.directory));
    return tagger.tag_file(inode, here ? kLive : kOthers);
  }));
  for (Table table : kVersionTables) {
    TRY(for_each_record(reader, table, [&](const VersionRecord& record) -> Status {
      const bool snapshot = table == Table::snapshot;
      if (!TRY(ancestry.is_live(record.directory))) return {};  // Soon to be dropped.
      if (TRY(subtree.contain(record.directory)))
        return tagger.tag(record, snapshot ? kSnapshots : kVersions);
      const bool above = !snapshot && ancestors.contains(record.directory);
      return tagger.tag(record, above ? kVersionsAbove : kOthers);
    }));
  }

  Holdings holdings;
  for (const auto& [holders, bytes] : inspector.tagged_bytes()) {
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

}  // namespace ckptfs::history
