// The command that takes a path out of history.
#include <algorithm>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/store/inspector.h"
#include "history/retention/removals.h"
#include "history/retention/thinner.h"

namespace ckptfs::history {
namespace {

using kv::Table;
using Verdict = TreeSearch::Verdict;

// What is to go from one record. An empty path stands for all of it.
struct Cut {
  VersionRecord record;
  TreePin pin;
  std::vector<Found> found;
};

// Finds what has had the path, also under the names that it or its ancestors had before.
class Finder {
 public:
  Finder(const RequestContext& command, Path wanted)
      : command_(command),
        reader_(command.engine),
        wanted_(std::move(wanted)),
        ancestry_(reader_) {}

  // These two come before find_in(), in this order.
  Status learn_from_live_tree() {
    if (wanted_.empty()) return {};
    const Entry root = TRY(live_entry(reader_, fs::kRoot));
    const auto parent =
        TRY(entry_at(reader_, root, path_text({wanted_.begin(), wanted_.end() - 1})));
    if (!parent) return {};
    parent_ = parent->inode.id;
    if (const auto entry = TRY(child_of(reader_, *parent, wanted_.back())))
      inodes_.insert(entry->inode.id);
    return {};
  }
  Status learn_from(const VersionRecord& record) {
    const Path path = TRY(path_of(record));
    if (!is_at_or_below(wanted_, path) && !(record.removal && is_at_or_below(path, wanted_)))
      return {};
    const auto entry =
        TRY(entry_at(reader_, record.root, path_text(rest_of(wanted_, path.size()))));
    if (!entry) return {};
    // What has been moved elsewhere, or whose directory has, has a history of its own.
    const InodeId parent = entry->inode.place.directory;
    if (!record.removal && parent != parent_ && TRY(ancestry_.is_live(parent))) return {};
    const auto learn = [&](const Entry& one) -> Status {
      if (const auto now = fs::load_inode(reader_, one.inode.id); !now || now->names == 0)
        inodes_.insert(one.inode.id);
      return command_.request.progress.keep_going();
    };
    TRY(learn(*entry));
    return record.removal ? FileWalk(reader_, false).over(*entry, learn) : Status();
  }

  Result<Path> path_of(const VersionRecord& record) {
    Path path = TRY(ancestry_.path(fs::kRoot, record.directory)).value_or(Path{"/"});
    for (const std::string& name : TRY(split_path(record.path))) path.push_back(name);
    if (record.table == Table::interrupted) path.push_back(record.root.name());
    return path;
  }

  Result<std::vector<Found>> find_in(const VersionRecord& record) {
    const Path path = TRY(path_of(record));
    // A removal from another path is that path's trash, wherever its files once lay.
    if (is_at_or_below(path, wanted_) || (!record.removal && is_wanted(record.root)))
      return std::vector<Found>{{{}, record.root}};
    auto found = record.removal ? std::vector<Found>() : TRY(search_.below(record.root));
    if (!is_at_or_below(wanted_, path)) return found;
    const Path rest = rest_of(wanted_, path.size());
    if (auto entry = TRY(entry_at(reader_, record.root, path_text(rest))))
      found.push_back({rest, std::move(*entry)});
    return found;
  }

  // Adds the largest parts that are wholly the caller's. Returns whether that is all of it.
  Result<bool> add_own(const Found& one, std::vector<Found>& own) {
    TRY(command_.request.progress.keep_going());
    const size_t before = own.size();
    bool all = command_.access.owns(one.entry.inode);
    const TreeId tree = one.entry.tree.id;
    if (!command_.access.is_root() && tree && !(all && own_trees_.contains(tree))) {
      bool all_below = true;
      if (one.path.size() > fs::kMaxDepth) return false;
      for (Entry& child : TRY(children_of(reader_, one.entry))) {
        Path path = one.path;
        path.push_back(child.name());
        all_below = TRY(add_own({std::move(path), std::move(child)}, own)) && all_below;
      }
      if (all_below) own_trees_.insert(tree);
      all = all && all_below;
    }

    if (!all) return false;
    own.resize(before);
    own.push_back(one);
    return true;
  }

 private:
  bool is_wanted(const Entry& entry) const {
    return inodes_.contains(entry.inode.id) ||
           (parent_ && entry.inode.place.directory == parent_ && entry.name() == wanted_.back());
  }

  const RequestContext& command_;
  kv::Reader& reader_;
  const Path wanted_;
  Ancestry ancestry_;
  std::set<InodeId> inodes_;
  InodeId parent_;  // The live one, if any.
  std::set<TreeId> own_trees_;
  TreeSearch search_{reader_, {}, [this](const Entry& entry) -> Result<Verdict> {
                       TRY(command_.request.progress.keep_going());
                       return is_wanted(entry) ? Verdict::take : Verdict::enter;
                     }};
};

Status for_each_pinned(const RequestContext& command,
                       const std::function<Status(VersionRecord&, const TreePin&)>& visit) {
  for (const Table table : kVersionTables) {
    TRY(for_each_record(command.engine, table, [&](VersionRecord record) -> Status {
      const TreePin pin = TRY(command.pins.pin(record));
      return pin ? visit(record, pin) : Status();
    }));
  }
  return {};
}

Status apply(kv::Transaction& transaction, const Cut& cut, const FilePolicy& files) {
  if (cut.found[0].path.empty()) return drop_removal(transaction, cut.record);
  return thin_record(transaction, cut.record, cut.found, Gap::purged, files);
}

// The stored bytes of the cuts' files that nothing in `after` has any more.
Result<uint64_t> freed_bytes(const RequestContext& command, const std::vector<Cut>& cuts,
                             kv::Reader& after) {
  std::map<ContentId, uint64_t> freed;
  FileWalk taken(command.engine, false), left(after, false);
  for (const Cut& cut : cuts) {
    for (const Found& one : cut.found) {
      TRY(taken.over(one.entry, [&](const Entry& file) {
        freed[file.inode.content] = file.inode.data_bytes;
        return command.request.progress.keep_going();
      }));
    }
  }
  const auto stays = [&](const fs::Inode& inode) {
    freed.erase(inode.content);
    return command.request.progress.keep_going();
  };
  TRY(fs::for_each_inode(
      after, [&](const fs::Inode& one) { return one.names > 0 ? stays(one) : Status(); }));
  for (const Table table : kVersionTables) {
    TRY(for_each_record(after, table, [&](const VersionRecord& record) {
      return left.over(record.root, [&](const Entry& file) { return stays(file.inode); });
    }));
  }
  const std::unique_ptr<store::Inspector> inspector = command.store.inspector();
  uint64_t bytes = 0;
  for (const auto& [content, size] : freed)
    bytes += inspector->bytes_freed_by(content).value_or(size);
  return bytes;
}

Result<std::vector<Cut>> plan(const RequestContext& command, const Path& wanted, Purged& purged) {
  Finder finder(command, wanted);
  TRY(finder.learn_from_live_tree());
  TRY(for_each_pinned(command, [&](const VersionRecord& record, const TreePin&) {
    return finder.learn_from(record);
  }));
  std::vector<Cut> cuts;
  TRY(for_each_pinned(command, [&](VersionRecord& record, const TreePin& pin) -> Status {
    const std::vector<Found> found = TRY(finder.find_in(record));
    if (record.table == Table::snapshot) {
      if (!found.empty() && command.access.require_reachable(command.engine, record.directory) &&
          command.access.require_readable(command.engine, record.root, ""))
        purged.snapshots.push_back(
            TRY(command.info_of(record, path_text(TRY(finder.path_of(record))))));
      return {};
    }
    std::vector<Found> own;
    for (const Found& one : found)
      purged.left_others = !TRY(finder.add_own(one, own)) || purged.left_others;
    if (own.empty()) return {};
    if (!record.removal || !record.removal->fleeting)
      ++(record.table == Table::version ? purged.versions : purged.removals);
    cuts.push_back({std::move(record), pin, std::move(own)});
    return {};
  }));
  return cuts;
}

// Sets `missed` if a removal was sorted meanwhile, and has another key now.
Result<Purged> purge_once(const Request& request, bool& missed) {
  const RequestContext command(request);
  const Path wanted = TRY(command.path_from_root());
  if (!request.read_only) {
    // A head would pass what was just removed on to the next version.
    TRY(command.live.commit_closed_files());
    TRY(command.versioner.refresh_all_heads());
    TRY(command.sort_removals());
    TRY(command.engine.sync());
  }
  const Result<Entry> live = command.entry();
  Purged purged{.is_live = live.has_value()};
  const std::vector<Cut> cuts = TRY(plan(command, wanted, purged));
  const bool is_own = live ? command.access.owns(live->inode) : !purged.snapshots.empty();
  if (cuts.empty() && !is_own) {
    return fail(Errc::denied,
                "history has nothing of yours at /{}; only its owner or root may purge a path",
                printable(path_text(wanted)));
  }
  if (request.dry_run) {
    TRY(kv::simulate(command.engine, [&](kv::Transaction& transaction) -> Status {
      for (const Cut& cut : cuts) TRY(apply(transaction, cut, command.files));
      purged.freed_bytes = TRY(freed_bytes(command, cuts, transaction));
      return {};
    }));
    return purged;
  }
  // Versions go before removals, so that what a crash leaves is still listed as trash.

  for (const Cut& cut : cuts) {
    TRY(command.engine.transact([&](kv::Transaction& transaction) -> Status {
      missed = missed || (cut.record.removal && !TRY(reload(transaction, cut.record)));
      return apply(transaction, cut, command.files);
    }));
  }

  TRY(command.engine.sync());
  purged.freed_bytes = TRY(freed_bytes(command, cuts, command.engine));
  return purged;
}

}  // namespace

Result<Purged> purge(const Request& request) {
  constexpr int kMostPasses = 3;
  bool missed = false;
  Result<Purged> purged = purge_once(request, missed);
  for (int pass = 1; purged && std::exchange(missed, false) && pass < kMostPasses; ++pass) {
    Result<Purged> again = purge_once(request, missed);
    if (!again.is(Errc::denied)) purged->freed_bytes += TRY(std::move(again)).freed_bytes;
  }
  return purged;
}

}  // namespace ckptfs::history
