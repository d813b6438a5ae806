// History's part of the `du` command.
#include <unordered_set>

#include "ckptfs/fs/owner.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/history/nodes.h"
#include "ckptfs/history/request_context.h"

namespace ckptfs::history {
namespace {

using kv::Table;

enum Holder : uint8_t {
  kLive = 1,
  kVersions = 2,
  kSuperseded = 4,
  kTrash = 8,
  kSnapshots = 16,
  kVersionsAbove = 32,
  kOwnPathAbove = 64,  // In those versions, at the directory's own path.
  kOthers = 128
};
constexpr uint8_t kHistory = kVersions | kSuperseded | kTrash;

Holder holder_of(const VersionRecord& record) {
  if (record.table == Table::snapshot) return kSnapshots;
  if (record.table == Table::version) return kVersions;
  return record.table == Table::superseded || record.reason == Reason::overwritten ? kSuperseded
                                                                                   : kTrash;
}

// Visits the files that the caller may read. The store's owner may read them all.
class Reach {
 public:
  using Visit = std::function<Status(const store::ContentPtr&)>;

  explicit Reach(const RequestContext& command)
      : command_(command),
        reader_(command.engine),
        sees_all_(fs::owns_the_store(command.access.uid())) {}

  Ancestry& ancestry() { return ancestry_; }

  // The size of a delta would tell of the file that it is made from.
  void limit(store::Inspector& inspector) const {
    if (!sees_all_) inspector.ignore_untagged_bases();
  }

  // Whether the caller can list the live directory, and come to it.
  Result<bool> enters(InodeId directory) {
    if (sees_all_) return ancestry_.is_live(directory);
    const Result<fs::Inode> inode = fs::load_inode(reader_, directory);
    return inode && command_.access.require(*inode, R_OK, "") && !TRY(closed_.contain(directory));
  }
  bool reads(const Entry& entry) const {
    return sees_all_ || command_.access.require_readable(reader_, entry, "");
  }

  Status file(const fs::Inode& inode, const Visit& visit) {
    TRY(command_.request.progress.keep_going());
    Result<store::ContentPtr> content = command_.store.content(inode.content);
    if (content.is(Errc::not_found)) return {};  // It has just been replaced.
    return visit(TRY(std::move(content)));
  }

  // `named` is one that the caller has come to, by whichever of its names.
  Status live_files(const std::function<Status(const fs::Inode&)>& visit, InodeId named = {}) {
    return fs::for_each_inode(reader_, [&](const fs::Inode& inode) -> Status {
      if (!inode.content || inode.names == 0 || !reads({.inode = inode, .live = true})) return {};
      return inode.id == named || TRY(enters(inode.place.directory)) ? visit(inode) : Status();
    });
  }

  // Each node is visited once for each holder. `root` is in `record`.
  Status files(const VersionRecord& record, const Entry& root, Holder holder, const Visit& visit) {
    if (!reads(root)) return {};
    TRY(file(root.inode, visit));
    for (std::vector<Tree> pending = {root.tree}; !pending.empty();) {
      const Tree tree = pending.back();
      pending.pop_back();
      if (!tree.id || (std::exchange(seen_[tree.id], seen_[tree.id] | holder) & holder) != 0)
        continue;
      Result<Node> loaded = load_node(reader_, tree);
      // The rest of a freed tree is still visited, since other versions may share it.
      if (loaded.is(Errc::not_found) && !TRY(still_exists(reader_, record))) continue;
      Node node = TRY(std::move(loaded));
      pending.insert(pending.end(), node.children.begin(), node.children.end());
      for (Entry& entry : node.entries) {
        entry.snapshot_owner = root.snapshot_owner;
        if (!reads(entry)) continue;
        TRY(file(entry.inode, visit));
        pending.push_back(entry.tree);
      }
    }
    return {};
  }

  // What a record of an ancestor has at the directory's path. None if it was freed meanwhile.
  Result<std::optional<Entry>> at_path_of(const VersionRecord& record, InodeId directory) {
    const std::optional<Path> path = TRY(ancestry_.path(record.directory, directory));
    if (!path || record.table != Table::version) return std::nullopt;
    auto entry = entry_at(reader_, record.root, path_text(*path));
    return entry.is(Errc::not_found) ? std::optional<Entry>() : std::move(entry);
  }

 private:
  const RequestContext& command_;
  kv::Reader& reader_;
  const bool sees_all_;
  Ancestry ancestry_{reader_};
  Subtrees closed_{ancestry_, [this](InodeId id) {
                     const Result<fs::Inode> inode = fs::load_inode(reader_, id);
                     return !inode || !command_.access.require(*inode, X_OK, "");
                   }};
  std::unordered_map<TreeId, uint8_t> seen_;
};

Reach::Visit tagging(store::Inspector& inspector, Holder holder) {
  return [&inspector, holder](const store::ContentPtr& content) {
    return inspector.tag(content, holder);
  };
}

Holdings sum_up(const std::map<uint8_t, uint64_t>& tagged) {
  Holdings holdings;
  for (const auto& [holders, bytes] : tagged) {
    // Versions are thinned of what is superseded or trash, so they do not hold on to that.
    const auto add = [&, holders = holders, bytes = bytes](Holdings::Share& share, int own,
                                                           int passive) {
      if ((holders & own) == 0) return;
      share.holds += bytes;
      if ((holders & ~(own | passive)) == 0) share.only += bytes;
    };
    constexpr int kThinned = kVersions | kVersionsAbove | kOwnPathAbove;
    const bool recorded = (holders & (kSuperseded | kTrash)) != 0;
    add(holdings.live, kLive, 0);
    add(holdings.versions, kHistory, recorded ? kThinned : 0);
    add(holdings.superseded, kSuperseded, kThinned);
    add(holdings.trash, kTrash, kThinned);
    add(holdings.snapshots, kSnapshots, 0);
    if ((holders & (kLive | kHistory | kSnapshots | kOwnPathAbove)) == 0 ||
        (holders & kOthers) != 0)
      continue;
    ((holders & kVersionsAbove) != 0 && !recorded ? holdings.held_above : holdings.together) +=
        bytes;
  }
  return holdings;
}

}  // namespace

Status for_each_readable_file(const RequestContext& command, InodeId top, const fs::Visit& visit) {
  Reach reach(command);
  InodeId directory;
  bool entered = true;
  return fs::walk(
      command.engine, top, [&](const std::string& path, const fs::Inode& inode) -> Status {
        TRY(command.request.progress.keep_going());
        if (!inode.is_file()) return {};
        if (inode.id != top &&
            std::exchange(directory, inode.place.directory) != inode.place.directory)
          entered = TRY(reach.enters(directory));
        return entered && reach.reads({.inode = inode, .live = true}) ? visit(path, inode)
                                                                      : Status();
      });
}

Result<Holdings> measure_holdings(const RequestContext& command, InodeId top,
                                  store::Inspector& inspector) {
  Reach reach(command);
  reach.limit(inspector);
  Subtrees subtree(reach.ancestry(), top);
  const std::vector<InodeId> chain = TRY(reach.ancestry().chain(top));
  const std::unordered_set<InodeId> ancestors(chain.begin(), chain.end());
  const auto tag_live = [&](const fs::Inode& inode) -> Status {
    const bool here = inode.id == top || TRY(subtree.contain(inode.place.directory));
    return reach.file(inode, tagging(inspector, here ? kLive : kOthers));
  };
  TRY(reach.live_files(tag_live, top));
  for (Table table : kVersionTables) {
    TRY(for_each_record(command.engine, table, [&](const VersionRecord& record) -> Status {
      if (!TRY(reach.enters(record.directory))) return {};
      const bool above = table == Table::version && ancestors.contains(record.directory);
      const Holder holder = TRY(subtree.contain(record.directory)) ? holder_of(record)
                            : above                                ? kVersionsAbove
                                                                   : kOthers;
      TRY(reach.files(record, record.root, holder, tagging(inspector, holder)));
      const auto own = holder == kVersionsAbove ? TRY(reach.at_path_of(record, top)) : std::nullopt;
      return own ? reach.files(record, *own, kOwnPathAbove, tagging(inspector, kOwnPathAbove))
                 : Status();
    }));
  }
  return sum_up(inspector.tagged_bytes());
}

Result<uint64_t> measure_removal(const RequestContext& command, const std::set<InodeId>& files) {
  const std::unique_ptr<store::Inspector> inspector = command.store.inspector();
  Reach reach(command);
  reach.limit(*inspector);
  TRY(reach.live_files([&](const fs::Inode& inode) {
    return reach.file(
        inode, tagging(*inspector, files.contains(inode.id) && inode.names == 1 ? kLive : kOthers));
  }));
  TRY(for_each_record(command.engine, Table::snapshot, [&](const VersionRecord& record) -> Status {
    if (!TRY(reach.enters(record.directory))) return {};
    return reach.files(record, record.root, kOthers, tagging(*inspector, kOthers));
  }));
  return inspector->tagged_bytes()[kLive];
}

Result<std::map<std::string, ChildUsage>> measure_children(const RequestContext& command) {
  const InodeId top = TRY(command.live_directory()).inode.id;
  const std::unique_ptr<store::Inspector> inspector = command.store.inspector();
  if (!fs::owns_the_store(command.access.uid())) TRY(measure_holdings(command, top, *inspector));
  Reach reach(command);
  std::map<std::string, ChildUsage> children;
  std::unordered_set<ContentId> measured;
  const auto adding = [&](const std::string& path, uint64_t ChildUsage::* field) -> Reach::Visit {
    return [&, name = path.substr(0, path.find('/')),
            field](const store::ContentPtr& content) -> Status {
      if (content && measured.insert(content->id()).second)
        children[name].*field += TRY(inspector->measure(content)).stored_bytes;
      return {};
    };
  };
  TRY(for_each_readable_file(command, top, [&](const std::string& path, const fs::Inode& inode) {
    children.try_emplace(path.substr(0, path.find('/')));
    return reach.file(inode, adding(path, &ChildUsage::live));
  }));
  const auto add = [&](const VersionRecord& record) -> Status {
    if (!TRY(reach.enters(record.directory))) return {};
    const Holder holder = holder_of(record);
    const auto field = holder == kSnapshots ? &ChildUsage::snapshots
                       : holder == kTrash   ? &ChildUsage::trash
                                            : &ChildUsage::superseded;
    const std::optional<Path> below = TRY(reach.ancestry().path(top, record.directory));
    const std::optional<Entry> root = below ? record.root : TRY(reach.at_path_of(record, top));
    if (!root || !reach.reads(*root)) return {};
    const std::string path = join_path(path_text(below.value_or(Path())), record.path);
    if (!path.empty() || !root->is_directory())
      return reach.files(record, *root, holder, adding(path.empty() ? root->name() : path, field));
    for (const Entry& child : children_of(command.engine, *root).value_or(std::vector<Entry>()))
      TRY(reach.files(record, child, holder, adding(child.name(), field)));
    return {};
  };
  for (const Table table : {Table::snapshot, Table::trash, Table::set_aside, Table::interrupted,
                            Table::pending_removal, Table::superseded, Table::version})
    TRY(for_each_record(command.engine, table, add));
  return children;
}

}  // namespace ckptfs::history
