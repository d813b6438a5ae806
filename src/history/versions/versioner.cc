#include "ckptfs/history/versioner.h"

#include "ckptfs/fs/depth.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/nodes.h"
#include "history/retention/expiry.h"
#include "history/retention/removals.h"

namespace ckptfs::history {
namespace {

constexpr size_t kNamesPerTransaction = 512;

// The live entry as its parent's tree should record it. None if it is to be left out.
Result<std::optional<Entry>> entry_to_record(kv::Reader& reader, const fs::Place& place) {
  std::optional<Entry> entry = TRY(live_entry(reader, place));
  if (!entry) return entry;
  entry->live = false;
  if (!entry->is_directory()) return entry;
  const Head head = TRY(load_head(reader, entry->inode.id));
  if (!head.built && TRY(fs::find_changed_directory(reader, entry->inode.id))) return std::nullopt;
  entry->tree = head.tree;
  return entry;
}

// The directories whose own policy keeps nothing. Excluding one copies the path to it in each
// ancestor's version, so those deeper than fs::kMaxDepth are not excluded.
Result<std::vector<InodeId>> excluded_directories(kv::Reader& reader, Ancestry& ancestry) {
  std::vector<InodeId> excluded;
  for (const auto& [id, fields] : TRY(all_policies(reader))) {
    const bool may_be = fields.keep_last == 0 || fields.keep_within == 0 || fields.max_age == 0;
    if (!may_be || TRY(ancestry.depth(id)) > fs::kMaxDepth) continue;
    if (TRY(ancestry.policy(id)).keeps_nothing()) excluded.push_back(id);
  }
  return excluded;
}

// Versions that are made together.
struct VersionBatch {
  Ancestry ancestry;
  FilePolicy files;
  Reason reason;
  Timestamp now;
  std::optional<std::vector<InodeId>> excluded;

  // The number of the version that holds the head. Zero if the directory keeps none.
  Result<uint64_t> add_version(kv::Transaction& transaction, InodeId directory) {
    if (!TRY(ancestry.is_live(directory)) || TRY(ancestry.depth(directory)) > fs::kMaxDepth ||
        TRY(ancestry.policy(directory)).keeps_nothing()) {
      return 0;
    }
    Head head = TRY(load_head(transaction, directory));
    const std::optional<VersionRecord> newest = TRY(newest_version(transaction, directory));

    VersionRecord version{.directory = directory,
                          .number = ++head.last_version,
                          .time = now,
                          .reason = reason,
                          .source = head.tree.id};
    version.root = TRY(live_entry(transaction, directory));
    Tree& tree = version.root.tree = head.tree;
    if (!excluded) excluded = TRY(excluded_directories(transaction, ancestry));
    for (InodeId id : *excluded) {
      const std::optional<Path> path = TRY(ancestry.path(directory, id));
      if (!path || path->empty()) continue;
      TRY(discard(transaction, tree));
      tree = TRY(tree_without(transaction, tree, *path, files));
    }
    // The totals differ if a policy change has excluded more directories, or fewer.
    const auto totals = [](const Tree& of) { return std::tuple(of.entries, of.files, of.bytes); };
    const bool routine = reason == Reason::settled || reason == Reason::unmount;
    if (newest && newest->source == head.tree.id && totals(newest->root.tree) == totals(tree) &&
        (routine || will_last(*newest, TRY(ancestry.policy(directory)), now))) {
      TRY(discard(transaction, tree));
      return newest->number;
    }
    TRY(add_record(transaction, version));
    set_expiry(transaction, directory, head, kExpiryDueNow);
    save_head(transaction, directory, head);
    return version.number;
  }
};

// Deepest first, each with whether it is to get a version. Ancestors above `top` are left out.
Result<std::vector<std::pair<InodeId, bool>>> order_of(const VersionPlan& wanted, InodeId top,
                                                       Ancestry& ancestry) {
  std::map<std::pair<size_t, InodeId>, bool, std::greater<>> by_depth;
  Subtrees taken(ancestry, [&](InodeId id) {
    return wanted.versioned.contains(id) || wanted.heads_only.contains(id);
  });
  for (const bool versioned : {false, true}) {
    for (InodeId start : versioned ? wanted.versioned : wanted.heads_only) {
      if (!TRY(ancestry.is_live(start))) {
        by_depth[{0, start}] = false;
        continue;
      }
      // A directory that keeps nothing triggers no version of its ancestors.
      const bool keeps = versioned && !TRY(ancestry.policy(start)).keeps_nothing();
      // A head-only update climbs only while it is at or below some directory in the plan.
      for (InodeId id = start; id && (keeps || TRY(taken.contain(id)));
           id = TRY(ancestry.parent(id))) {
        const auto [step, added] = by_depth.try_emplace({TRY(ancestry.depth(id)) + 1, id}, keeps);
        if (!added && (step->second || !keeps)) break;  // Its ancestors are already listed.
        step->second = keeps;
        if (id == top) break;
      }
    }
  }
  std::vector<std::pair<InodeId, bool>> order;
  order.reserve(by_depth.size());
  for (const auto& [key, versioned] : by_depth) order.emplace_back(key.second, versioned);
  return order;
}

fs::ChangeKind kind_for_parent(bool versioned) {
  return versioned ? fs::ChangeKind::ordinary : fs::ChangeKind::log;
}

}  // namespace

// Moves some of a directory's journal into its head. Returns where to go on, or none when done.
Result<std::optional<std::string>> Versioner::absorb(kv::Transaction& transaction,
                                                     InodeId directory, const std::string& start,
                                                     size_t limit, fs::ChangeKind kind_for_parent) {
  if (!TRY(fs::find_changed_directory(transaction, directory))) return std::nullopt;
  const auto names = TRY(fs::take_changed_names(transaction, directory, start, limit));
  const bool done = start.empty() && names.size() < limit;
  const std::string next = names.size() == limit ? names.back() : "";
  const Result<fs::Inode> inode = fs::load_inode(transaction, directory);
  if (inode.is(Errc::not_found) || TRY(inode).names == 0) {
    if (done) TRY(drop_versions(transaction, directory));
    return done ? std::nullopt : std::optional(next);
  }

  std::vector<TreeChange> changes;
  changes.reserve(names.size());
  Ancestry ancestry(transaction);
  Head head = TRY(load_head(transaction, directory));
  for (const std::string& name : names) {
    changes.push_back({name, TRY(entry_to_record(transaction, {directory, name}))});
    const std::optional<Entry>& entry = changes.back().entry;
    if (entry) TRY(listener_.entry_recorded(transaction, ancestry, entry->inode));
    if (!entry || !entry->inode.overwrote || !is_large(head.tree)) continue;
    if (const std::optional<Entry> old = TRY(find_in(transaction, head.tree, name)))
      TRY(record_if_overwritten(transaction, head, *old, *entry, files_, clock_));
  }
  const Tree old = head.tree;
  head.tree = TRY(changed_tree(transaction, old, std::move(changes), files_));
  TRY(retain(transaction, head.tree));
  TRY(release(transaction, old));
  if (directory != fs::kRoot && (head.tree.id != old.id || !head.built)) {
    TRY(fs::note_change(transaction, inode->place, kind_for_parent));
  }
  head.built = head.built || done;
  save_head(transaction, directory, head);
  return done ? std::nullopt : std::optional(next);
}

Status Versioner::make(const VersionPlan& wanted) {
  VersionBatch batch{Ancestry(engine_), files_, wanted.reason, clock_.stamp()};
  for (const auto& step : TRY(order_of(wanted, fs::kRoot, batch.ancestry))) {
    const InodeId directory = step.first;
    for (std::optional<std::string> next = ""; next;) {
      const std::string start = *next;
      TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
        next = TRY(absorb(transaction, directory, start, kNamesPerTransaction,
                          kind_for_parent(step.second)));
        const Result<fs::Inode> inode = fs::load_inode(transaction, directory);
        if (next || !step.second || !inode || inode->names == 0) return {};
        TRY(batch.add_version(transaction, directory));
        return {};
      }));
    }
  }
  return {};
}

Result<std::set<InodeId>> changed_below(kv::Reader& reader, InodeId directory) {
  Ancestry ancestry(reader);
  Subtrees subtree(ancestry, directory);
  std::set<InodeId> below;
  for (const fs::ChangedDirectory& changed : TRY(fs::changed_directories(reader, SIZE_MAX))) {
    if (!TRY(ancestry.is_live(changed.id)) || TRY(subtree.contain(changed.id)))
      below.insert(changed.id);
  }
  return below;
}

Status Versioner::make_all_below(InodeId directory, Reason reason) {
  TRY(live_.commit_closed_files());
  VersionPlan wanted{.versioned = TRY(changed_below(engine_, directory)), .reason = reason};
  wanted.versioned.insert(directory);
  return make(wanted);
}

Status Versioner::refresh_unversioned_heads() {
  VersionPlan wanted;
  Ancestry ancestry(engine_);
  for (InodeId id : TRY(changed_below(engine_, fs::kRoot))) {
    if (!TRY(ancestry.is_live(id)) || TRY(ancestry.policy(id)).keeps_nothing())
      wanted.heads_only.insert(id);
  }
  return make(wanted);
}

Status Versioner::refresh_all_heads() {
  VersionPlan wanted{.heads_only = TRY(changed_below(engine_, fs::kRoot))};
  wanted.heads_only.insert(fs::kRoot);
  const auto changed = TRY(fs::changed_directories(engine_, kMaxChangedDirectories));
  TRY(make(wanted));
  // A directory with no changed names left is still due for a version.
  return engine_.transact([&](kv::Transaction& transaction) -> Status {
    for (fs::ChangedDirectory directory : changed) {
      ++directory.generation;
      if (directory.last_change != Timestamp() && TRY(load_head(transaction, directory.id)).built &&
          !TRY(fs::find_changed_directory(transaction, directory.id)))
        fs::save_changed_directory(transaction, directory);
    }
    return {};
  });
}

Result<Captured> Versioner::capture(kv::Transaction& transaction, InodeId directory,
                                    Reason reason) {
  VersionBatch batch{Ancestry(transaction), files_, reason, clock_.stamp()};
  VersionPlan wanted{.versioned = TRY(changed_below(transaction, directory))};
  wanted.versioned.insert(directory);
  Captured captured{TRY(live_entry(transaction, directory))};
  for (const auto& [id, versioned] : TRY(order_of(wanted, directory, batch.ancestry))) {
    TRY(absorb(transaction, id, "", SIZE_MAX, kind_for_parent(versioned)));
    const uint64_t version = versioned ? TRY(batch.add_version(transaction, id)) : 0;
    if (id == directory) captured.version = version;
  }
  captured.root.live = false;
  captured.root.tree = TRY(load_head(transaction, directory)).tree;
  return captured;
}

}  // namespace ckptfs::history
