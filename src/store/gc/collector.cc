#include "collector.h"

#include "ckptfs/base/log.h"
#include "store/write/write_buffer.h"
#include "sweeper.h"

namespace ckptfs::store {
namespace {

// Sweep after rebasing has written this many bytes, so that little free space is needed.
constexpr uint64_t kRebaseBatchBytes = 512 * kMiB;

}  // namespace

Collector::Collector(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader,
                     const BlockPool& buffer, std::chrono::milliseconds longest_wait,
                     std::function<void()> wake)
    : backing_(backing),
      pins_(pins),
      packer_(packer),
      buffer_(buffer),
      longest_wait_(longest_wait),
      wake_(std::move(wake)),
      rebaser_(backing, pins, packer, loader),
      repacker_(backing, pins, packer, loader),
      strays_(backing, packer) {}

Result<Collected> Collector::collect(Progress& progress) {
  return run(Repacker::Effort::thorough, progress);
}

Result<Collected> Collector::collect_routinely(Progress& progress) {
  return run(Repacker::Effort::routine, progress);
}

Result<Collected> Collector::run(Repacker::Effort effort, Progress& progress) {
  Lock lock(mutex_);
  TRY(backing_.health.check());
  TRY(strays_.remove(/*look_again=*/effort == Repacker::Effort::thorough, progress));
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
  return repacker_.rewrite(plan.sparse, may_write, progress, collected);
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
    collected.freed_bytes += pack.size - pack.live_bytes;
    collected.rewritten_bytes += pack.live_bytes;
    ++collected.removed_packs;
  }
  return collected;
}

}  // namespace ckptfs::store
