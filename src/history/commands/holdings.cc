// What du says of history.

#include <unordered_set>

#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/history/nodes.h"
#include "ckptfs/history/parts.h"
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

}  // namespace ckptfs::history
