#include "collector.h"

#include "ckptfs/base/log.h"
#include "retired_packs.h"
#include "store/pack/parity.h"
#include "store/write/write_buffer.h"
#include "sweeper.h"

namespace ckptfs::store {
namespace {

// Sweep after rebasing has written this many bytes, so that little free space is needed.
constexpr uint64_t kRebaseBatchBytes = 512 * kMiB;
// A routine collection, of which there is one a second at most, adds parity to this many packs.
constexpr size_t kPacksToProtect = 2;

}  // namespace

Collector::Collector(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader,
                     const BlockPool& buffer, const Options& options, std::function<void()> wake)
    : backing_(backing),
      pins_(pins),
      packer_(packer),
      buffer_(buffer),
      longest_wait_(options.longest_repack_wait),
      wake_(std::move(wake)),
      rebaser_(backing, pins, packer, loader),
      repacker_(backing, pins, packer, loader, options.keep_freed),
      census_(backing, packer, loader) {}

Result<Collected> Collector::collect(Progress& progress) {
  return run(Repacker::Effort::thorough, progress);
}

Result<Collected> Collector::collect_routinely(Progress& progress) {
  return run(Repacker::Effort::routine, progress);
}

Result<Collected> Collector::run(Repacker::Effort effort, Progress& progress) {
  Lock lock(mutex_);
  TRY(backing_.health.check());
  TRY(census_.take(/*look_again=*/effort == Repacker::Effort::thorough, progress));
  const bool gives_way = now() < gives_way_until_;
  const auto may_write = [&] {
    const uint64_t bytes = buffer_.bytes_in_use() + WriteBuffer::kHeadroom;
    return backing_.packs.admit(bytes) == PackStore::Admission::granted &&
           (effort == Repacker::Effort::thorough ||
            (pauses_ == 0 && !(gives_way && backing_.load.is_saving())));
  };

  Collected collected;
  bool finished = TRY(sweep_and_repack(effort, may_write, progress, collected));
  // Finish one whole rebase pass: a resumed pass may have missed bases released since it began.
  for (bool whole_pass = false; finished;) {
    whole_pass = whole_pass || rebaser_.is_through();
    const auto may_rebase = [&] { return may_write() && has_room_to_rebase(); };
    const uint64_t written = TRY(rebaser_.run(kRebaseBatchBytes, may_rebase, progress));
    TRY(progress.keep_going());
    if (written > 0) {
      finished = TRY(sweep_and_repack(effort, may_write, progress, collected));
      collected.rewritten_bytes += written;
      collected.freed_bytes -= std::min(collected.freed_bytes, written);
    }
    if (rebaser_.is_through() && whole_pass) break;
    finished = finished && may_write();
    if (written == 0 && !rebaser_.is_through()) break;
  }
  gives_way_until_ = finished ? Deadline::max() : std::min(gives_way_until_, after(longest_wait_));
  if (!finished) wake_();
  TRY(remove_due(progress));
  backing_.space.refill_reserve();
  return collected;
}

// Rebasing may take half of the headroom, since it is what frees a deleted base on a full disk.
// Writing more than fits would hold up every commit.
bool Collector::has_room_to_rebase() const {
  const uint64_t promised = buffer_.bytes_in_use() + packer_.unrecorded_bytes();
  return backing_.packs.capacity().value_or(Capacity()).available_bytes >
         promised + WriteBuffer::kHeadroom / 2;
}

// Returns false if it had to stop early.
Result<bool> Collector::sweep_and_repack(Repacker::Effort effort,
                                         const std::function<bool()>& may_write, Progress& progress,
                                         Collected& collected) {
  TRY(sweep(backing_, pins_, progress));
  const Repacker::Plan plan = TRY(repacker_.plan(backing_.engine, effort));
  TRY(repacker_.remove(plan.empty, collected));
  for (const auto& [id, pack] : plan.sparse) progress.total_bytes += pack.live_bytes;
  return TRY(repacker_.rewrite(plan.sparse, may_write, progress, collected)) &&
         TRY(add_parity(plan.unprotected, effort, may_write, progress, collected));
}

Result<bool> Collector::add_parity(Repacker::Packs packs, Repacker::Effort effort,
                                   const std::function<bool()>& may_write, Progress& progress,
                                   Collected& collected) {
  const uint64_t room = TRY(backing_.packs.capacity()).available_bytes;
  if (packs.empty() || room < 2 * WriteBuffer::kHeadroom + buffer_.bytes_in_use()) return true;
  if (effort == Repacker::Effort::routine) {
    wake_();
    packs.resize(backing_.load.is_busy() ? 0 : std::min(packs.size(), kPacksToProtect));
  }
  for (const auto& [id, pack] : packs) progress.total_bytes += pack.live_bytes;
  return repacker_.rewrite(packs, may_write, progress, collected);
}

// Freed packs also go early to keep the disk's floor free, so that history need not.
Status Collector::remove_due(const Cancellation& cancellation) {
  const Capacity disk = backing_.packs.costs().evicts ? kUnlimited : TRY(backing_.packs.capacity());
  const uint64_t wanted = disk.floor() + buffer_.bytes_in_use();
  TRY(remove_retired(backing_, Retired::freed, wanted - std::min(wanted, disk.available_bytes),
                     cancellation));
  TRY(remove_retired(backing_, Retired::set_aside, 0, cancellation));
  return {};
}

Result<uint64_t> Collector::give_up_retired(Retired reason, uint64_t bytes,
                                            const Cancellation& cancellation) {
  Lock lock(mutex_);
  TRY(backing_.health.check());
  return remove_retired(backing_, reason, bytes, cancellation);
}

Result<Collected> Collector::simulate() {
  Lock lock(mutex_);
  Repacker::Plan plan;
  TRY(kv::simulate(backing_.engine,
                   [&, repacker = &repacker_](kv::Transaction& transaction) -> Status {
                     TRY(simulate_sweep(transaction, pins_));
                     plan = TRY(repacker->plan(transaction, Repacker::Effort::thorough));
                     return {};
                   }));

  Collected collected;
  plan.empty.insert(plan.empty.end(), plan.sparse.begin(), plan.sparse.end());
  for (const auto& [id, pack] : plan.empty) {
    collected.freed_bytes += pack.size - std::min(pack.size, with_parity(pack.live_bytes));
    collected.rewritten_bytes += pack.live_bytes;
    ++collected.removed_packs;
  }
  return collected;
}

}  // namespace ckptfs::store
