#include "collector.h"

#include "ckptfs/base/log.h"
#include "store/write/write_buffer.h"
#include "sweeper.h"

namespace ckptfs::store {
namespace {

// Bases give their space back after this many bytes of new forms, so little has to be free.
constexpr uint64_t kRebaseBatchBytes = 512 * kMiB;

}  // namespace

Collector::Collector(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader,
                     Ingest& ingest, const BlockPool& buffer, std::vector<PackId> found_at_open)
    : backing_(backing),
      pins_(pins),
      packer_(packer),
      ingest_(ingest),
      buffer_(buffer),
      rebaser_(backing, pins, packer, loader),
      repacker_(backing, pins, packer, loader),
      strays_(backing, std::move(found_at_open)) {}

void Collector::run_in_background(Alarm& alarm) {
  alarm_ = &alarm;
  alarm.arm();
  thread_ = start_thread("ckptfs-collect", [this] {
    while (alarm_->wait()) {
      if (backing_.peers != nullptr) {
        alarm_->arm();  // Nothing tells of what other mounts let go.
        if (!backing_.peers->leads()) continue;
      }
      const Result<Collected> outcome = collect_routinely(background_);
      if (!outcome && !outcome.is(Errc::cancelled) && backing_.health.check()) {
        log::warning("collection stopped: {}", outcome.error().message);
      }
      if (outcome.is(Errc::unavailable)) alarm_->arm_in(std::chrono::minutes(1));
    }
  });
}

Collector::~Collector() {
  if (alarm_ == nullptr) return;
  background_.cancelled = true;
  alarm_->stop();
  thread_.join();
}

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
  const auto may_write = [&, ingested = ingest_.ingested_bytes()] {
    if (blob::Cache* cache = backing_.blobs.cache();
        cache != nullptr && !cache->make_room(buffer_.bytes_in_use() + WriteBuffer::kHeadroom)) {
      return false;
    }
    // Logs and small files trickle in all the time; they must not put repacking off for ever.
    return effort == Repacker::Effort::thorough ||
           (pauses_ == 0 && ingest_.is_idle() &&
            ingest_.ingested_bytes() - ingested < kMaxChunkSize);
  };

  Collected collected;
  bool finished = TRY(sweep_and_repack(effort, may_write, progress, collected));
  // A pass that was begun earlier may have gone by what has been let go since.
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
  if (!finished && alarm_ != nullptr) alarm_->arm();
  backing_.space.refill_reserve();
  return collected;
}

// It may take half of the headroom, since it is what frees a deleted base on a full disk. Writing
// more than fits would hold up every commit.
bool Collector::has_room_to_rebase() const {
  const uint64_t promised = buffer_.bytes_in_use() + packer_.unrecorded_bytes();
  return room_for_packs(backing_).value_or(Capacity()).available_bytes >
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
