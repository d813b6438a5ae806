#include "history/retention/inventory.h"

#include <ranges>

#include "ckptfs/history/search.h"
#include "ckptfs/store/inspector.h"

namespace ckptfs::history {
namespace {

using kv::Table;
using Verdict = TreeSearch::Verdict;

constexpr uint64_t kSmallBytes = 64 * kKiB;

// A log's earlier state shares nearly all its bytes with the present one.
Result<bool> has_only_grown(kv::Reader& reader, const fs::Inode& then) {
  const Result<fs::Inode> now = fs::load_inode(reader, then.id);
  if (now.is(Errc::not_found)) return false;
  return TRY(Result<fs::Inode>(now)).names > 0 && now->size > then.size && !now->has_tensors;
}

class Inventory {
 public:
  Inventory(kv::Reader& reader, TreePins& pins, const Cancellation& cancellation)
      : reader_(reader), pins_(pins), cancellation_(cancellation) {}

  Status add_record(VersionRecord record) {
    if (holdings.size() >= kMaxHoldings) return {};
    Holding holding{Holding::Kind::record, std::move(record)};
    TRY(FileWalk(reader_, false).over(holding.record.root, [&](const Entry& file) {
      counted_.insert(file.inode.content);
      holding.files.push_back({file.inode.content, file.inode.data_bytes});
      return cancellation_.keep_going();
    }));
    holdings.push_back(std::move(holding));
    return {};
  }

  // Each file counts for the first version that has it, so give a directory's newest first.
  Status add_version(VersionRecord& version) {
    const TreePin pin = holdings.size() < 2 * kMaxHoldings ? TRY(pins_.pin(version)) : TreePin();
    if (!pin) return {};
    version_ = {Holding::Kind::version, version};
    TRY(search_.below(version.root));
    if (!version_.files.empty()) holdings.push_back(std::move(version_));
    return cancellation_.keep_going();
  }

  // Clones, links and snapshots share a content with what was removed.
  Status leave_out_what_stays() {
    std::unordered_set<ContentId> staying;
    const Entry live{.tree = TRY(load_head(reader_, fs::kRoot)).tree};
    const TreePin pin = pins_.pin(live.tree.id);
    TRY(FileWalk(reader_, true).over(live, [&](const Entry& file) -> Status {
      if (counted_.contains(file.inode.content) && TRY(is_alive(reader_, file)))
        staying.insert(file.inode.content);
      return cancellation_.keep_going();
    }));
    FileWalk snapshots(reader_, true);
    TRY(for_each_record(reader_, Table::snapshot, [&](const VersionRecord& snapshot) {
      return snapshots.over(snapshot.root, [&](const Entry& file) {
        if (counted_.contains(file.inode.content)) staying.insert(file.inode.content);
        return cancellation_.keep_going();
      });
    }));
    for (Holding& holding : holdings)
      std::erase_if(holding.files, [&](auto& file) { return staying.contains(file.content); });
    std::erase_if(holdings, [](const Holding& holding) { return holding.files.empty(); });
    return {};
  }

  std::vector<Holding> holdings;

 private:
  Result<Verdict> visit(const Entry& entry) {
    TRY(cancellation_.keep_going());
    const fs::Inode& inode = entry.inode;
    if (!inode.content || counted_.contains(inode.content) || TRY(is_alive(reader_, entry)))
      return Verdict::enter;
    counted_.insert(inode.content);
    const Holding::File file{inode.content, inode.data_bytes};
    if (inode.size < kLargeBytes || TRY(has_only_grown(reader_, inode))) {
      version_.files.push_back(file);
    } else {
      holdings.push_back({Holding::Kind::loose_file, version_.record, {file}});
      holdings.back().record.root = entry;
    }
    return Verdict::pass;
  }

  kv::Reader& reader_;
  TreePins& pins_;
  const Cancellation& cancellation_;
  std::unordered_set<ContentId> counted_;
  Holding version_;  // The one that is being searched.
  TreeSearch search_{reader_, {.skips_heads = true}, std::bind_front(&Inventory::visit, this)};
};

}  // namespace

Result<std::vector<Holding>> take_inventory(kv::Reader& reader, TreePins& pins,
                                            const Cancellation& cancellation) {
  Inventory inventory(reader, pins, cancellation);
  for (const Table table : kVersionTables) {
    if (table == Table::version || table == Table::snapshot) continue;
    TRY(for_each_record(reader, table, std::bind_front(&Inventory::add_record, &inventory)));
  }
  std::vector<VersionRecord> versions;  // Of one directory.
  const auto add_versions = [&]() -> Status {
    for (VersionRecord& version : versions | std::views::reverse)
      TRY(inventory.add_version(version));
    versions.clear();
    return {};
  };
  TRY(for_each_record(reader, Table::version, [&](VersionRecord version) -> Status {
    if (!versions.empty() && versions[0].directory != version.directory) TRY(add_versions());
    versions.push_back(std::move(version));
    return {};
  }));
  TRY(add_versions());
  if (!inventory.holdings.empty()) TRY(inventory.leave_out_what_stays());
  return std::move(inventory.holdings);
}

Status estimate_yields(store::Store& store, std::vector<Holding>& holdings,
                       const Cancellation& cancellation) {
  std::unordered_map<ContentId, uint64_t> holders;
  for (const Holding& holding : holdings) {
    for (const Holding::File& file : holding.files) ++holders[file.content];
  }
  const std::unique_ptr<store::Inspector> inspector = store.inspector();
  for (Holding& holding : holdings) {
    for (const auto& [content, bytes] : holding.files) {
      TRY(cancellation.keep_going());
      if (--holders[content] > 0) continue;
      holding.yield +=
          bytes < kSmallBytes ? bytes : inspector->bytes_freed_by(content).value_or(bytes);
    }
  }
  return {};
}

}  // namespace ckptfs::history
