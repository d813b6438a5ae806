#include "repacker.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/fault_points.h"
#include "retired_packs.h"
#include "store/pack/parity.h"

namespace ckptfs::store {
namespace {

// Packs this small come from slow writers and frequent fsyncs. They are merged in bulk.
constexpr uint64_t kTinyPack = 256 * kKiB;
constexpr size_t kTinyPacksToMerge = 64;

// Old packs are removed after this many live bytes have moved, so little free space is needed.
constexpr uint64_t kBatchBytes = 24 * kMiB;

}  // namespace

Result<Repacker::Plan> Repacker::plan(kv::Reader& reader, Effort effort) const {
  const bool thorough = effort == Effort::thorough;
  const PackCosts costs = backing_.packs.costs();
  const auto dead_share = [&](const PackRecord& pack) {
    if (thorough) return costs.repack_on_request;
    return pack.partly_reencoded ? costs.repack_after_deltas : costs.repack_routinely;
  };
  Plan plan;
  Packs tiny;
  TRY(for_each_pack(reader, [&](PackId id, const PackRecord& pack) -> Status {
    const uint64_t dead_bytes = pack.chunk_bytes - pack.live_bytes;
    if (pack.live_bytes == 0) {
      plan.empty.emplace_back(id, pack);
    } else if (!thorough && damaged_.contains(id)) {
      return {};
    } else if (pack.damaged || dead_bytes * dead_share(pack) >= pack.chunk_bytes) {
      plan.sparse.emplace_back(id, pack);
    } else if (!pack.has_parity && costs.adding_parity_pays) {
      plan.unprotected.emplace_back(id, pack);
    } else if (pack.size < kTinyPack) {
      tiny.emplace_back(id, pack);
    }
    return {};
  }));
  if (tiny.size() >= (thorough ? 2 : kTinyPacksToMerge)) {
    plan.sparse.insert(plan.sparse.end(), tiny.begin(), tiny.end());
  }
  // Rank by live share only coarsely, so that consecutive packs mostly stay together.
  const auto rank = [](const auto& pack) {
    return std::pair(pack.second.live_bytes * 8 / pack.second.size, pack.first);
  };
  std::sort(plan.sparse.begin(), plan.sparse.end(),
            [&](auto& a, auto& b) { return rank(a) < rank(b); });
  return plan;
}

Status Repacker::remove(const Packs& packs, Collected& collected) {
  Packs removed;
  TRY(backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    removed.clear();
    for (const auto& [id, planned] : packs) {
      // Another mount may have removed it.
      if (!TRY(transaction.get(key_of(kv::Table::pack, id)))) continue;
      if (TRY(load_pack(transaction, id)).live_bytes > 0) continue;
      transaction.remove(key_of(kv::Table::pack, id));
      if (keep_freed_.count() > 0)
        retire_pack(transaction, id, Retired::freed, planned.size, keep_freed_);
      removed.emplace_back(id, planned);
    }
    return {};
  }));
  // Records first: a crash in between leaves a stray pack, never a record without its pack.
  TRY(backing_.engine.sync());
  if (!removed.empty()) pass_fault_point(FaultPoint::packs_forgotten);
  for (const auto& [id, record] : removed) {
    if (keep_freed_.count() > 0) {
      backing_.packs.drop_cached(id);
    } else {
      TRY(backing_.packs.remove(id));
    }
    damaged_.erase(id);
    collected.freed_bytes += record.size;
    ++collected.removed_packs;
  }
  return {};
}

Result<bool> Repacker::rewrite(const Packs& packs, const std::function<bool()>& may_continue,
                               Progress& progress, Collected& collected) {
  for (auto next = packs.begin(); next != packs.end();) {
    TRY(progress.keep_going());
    if (!may_continue()) return false;
    // Writing more than fits would hold up every commit behind it.
    const uint64_t room = TRY(backing_.packs.capacity()).available_bytes +
                          (backing_.space.has_reserve() ? DiskSpace::kReserveSize / 2 : 0);
    if (next->second.live_bytes > room) return true;

    Packs batch;
    std::set<PackId> targets;
    uint64_t bytes = 0;
    do {
      if (const Status moved = move_chunks(next->first, next->second, targets); !moved) {
        TRY(backing_.health.check());
        if (moved.is(Errc::unavailable)) TRY(moved);
        log::warning("cannot repack {}: {}", pack_name(next->first), moved.error().message);
        damaged_.insert(next->first);
      }
      bytes += next->second.live_bytes;
      batch.push_back(*next++);
    } while (next != packs.end() && bytes + next->second.live_bytes <= std::min(kBatchBytes, room));
    TRY(packer_.finish(targets));

    Collected step;
    TRY(remove(batch, step));
    collected.removed_packs += step.removed_packs;
    collected.freed_bytes += step.freed_bytes - std::min(step.freed_bytes, with_parity(bytes));
    collected.rewritten_bytes += bytes;
    progress.done_bytes += bytes;
  }
  return true;
}

// Moves every live chunk that it can. Returns the last failure, if any.
Status Repacker::move_chunks(PackId id, const PackRecord& record, std::set<PackId>& targets) {
  Status outcome;
  Buffer scratch;
  for (const IndexEntry& entry : TRY(loader_.chunks_in(id, record))) {
    Pin pin = pins_.chunks.pin(entry.digest);
    const std::optional<ChunkRecord> chunk = TRY(find_chunk(backing_.engine, entry.digest));
    if (!chunk || !chunk->lies_with({id, entry.form})) continue;
    const Result<Bytes> stored = loader_.load_stored({entry.digest, *chunk}, scratch);
    if (stored) {
      targets.insert(TRY(packer_.add({entry.digest, std::move(pin), chunk->form, *stored, chunk})));
    } else if (stored.is(Errc::unavailable)) {
      return Failure(stored.error());
    } else {
      loader_.mark_damaged(entry.digest, *chunk, stored.error());
      outcome = Failure(stored.error());
    }
  }
  return outcome;
}

}  // namespace ckptfs::store
