#include "write_buffer.h"

#include "ckptfs/base/cancellation.h"
#include "store/pack/parity.h"

namespace ckptfs::store {
namespace {

using Admission = PackStore::Admission;

// Other writers may take what is freed, so only rounds that free too little count.
constexpr int kFailedRounds = 2;
constexpr uint64_t kNextWrite = kMiB;

Failure disk_full() { return fail(Errc::no_space, "the store's disk is full"); }

}  // namespace

WriteBuffer::WriteBuffer(const Backing& backing, BlockPool& pool, uint64_t size, Ingest& ingest,
                         Packer& packer, Reclaim reclaim)
    : backing_(backing),
      pool_(pool),
      size_(size),
      ingest_(ingest),
      packer_(packer),
      reclaim_(std::move(reclaim)),
      space_keeper_(backing.space, [this] { return promised_bytes(); }) {}

Result<std::vector<BlockPool::Block>> WriteBuffer::take(size_t blocks) {
  const Stopwatch::Lap lap(waiting_);
  const bool is_filling_up = pool_.bytes_in_use() > size_ / 2;
  is_filling_up ? ingest_.use_all_cores() : ingest_.spare_a_core();
  for (int failed = 0;;) {
    // Take blocks, then check space: of two racing writers, at least one then counts both.
    std::vector<BlockPool::Block> taken = TRY(wait_for_memory(blocks));
    if (backing_.packs.costs().writes_to_disk) space_keeper_.note_promise();
    if (!started_ || TRY(has_space(0))) return taken;
    if (failed == kFailedRounds) return disk_full();
    taken.clear();
    TRY(wait_for_admission(blocks * kBlockSize));
    if (!reclaim(blocks * kBlockSize)) ++failed;
  }
}

// Writers wait for this rather than the packer, so that all that write() has accepted can commit in
// an outage.
bool WriteBuffer::is_admitted(uint64_t bytes) {
  const Admission admission = backing_.packs.admit(promised_bytes(bytes));
  return admission == Admission::granted || (admission == Admission::refused && ingest_.is_idle());
}

bool WriteBuffer::has_memory(Deadline deadline) {
  return pool_.wait_for_free((pool_.capacity() - size_ + kNextWrite) / kBlockSize, deadline);
}

bool WriteBuffer::has_room() {
  const bool is_covered = !backing_.packs.costs().writes_to_disk || !space_keeper_.is_behind();
  // After a failure, the next write reports it.
  return (has_memory({}) && is_covered && is_admitted(kNextWrite)) || !backing_.health.check();
}

void WriteBuffer::wait_for_room(const Cancellation& cancellation, size_t writers) {
  const Stopwatch::Lap lap(waiting_, static_cast<int>(writers));
  constexpr std::chrono::milliseconds kPause{5};
  while (!has_room() && !cancellation.is_cancelled()) {
    ingest_.use_all_cores();
    if (has_memory({})) {
      // Where little can be set aside, partial chunks alone may be too much.
      if (backing_.space.must_write() && space_keeper_.is_behind() && ingest_.is_idle() &&
          packer_.unrecorded().size() <= 1)
        force_out_partial_chunks();
      cancellation.sleep(kPause / 5);
    } else if (!has_memory(after(kPause)) && ingest_.is_idle() && !has_memory({})) {
      force_out_partial_chunks();
    }
  }
}

Status WriteBuffer::wait_for_admission(uint64_t bytes) {
  while (!is_admitted(bytes)) {
    TRY(backing_.health.check());
    if (!Cancellation::of_this_thread().sleep(std::chrono::milliseconds(10)))
      return fail(Errc::cancelled, "the writer has been killed");
  }
  return {};
}

bool WriteBuffer::make_room(uint64_t bytes) {
  return backing_.packs.admit(promised_bytes(bytes)) == Admission::granted &&
         has_space(bytes).value_or(false);
}

Status WriteBuffer::ensure_space(uint64_t bytes) {
  for (int failed = 0; !TRY(has_space(bytes));) {
    if (failed == kFailedRounds) return disk_full();
    if (!reclaim(bytes)) ++failed;
  }
  return {};
}

bool WriteBuffer::reclaim(uint64_t bytes) {
  // Pointless while commits are waiting for room: no release could become durable.
  if (backing_.space.waiting_for_room()) return false;
  return reclaim_([&]() -> uint64_t {
    const uint64_t needed = kHeadroom + promised_bytes(bytes) + 1;
    const Result<Capacity> disk = backing_.packs.capacity();
    return disk ? needed - std::min(needed, disk->available_bytes) : 0;
  });
}

Result<bool> WriteBuffer::has_space(uint64_t bytes) const {
  return TRY(capacity()).available_bytes > bytes;
}

uint64_t WriteBuffer::promised_bytes(uint64_t more) const {
  // Read the buffer before the packer, so that bytes moving between them are not missed.
  const uint64_t buffered = pool_.bytes_in_use();
  return with_parity(buffered + packer_.unrecorded_bytes() + more);
}

Result<Capacity> WriteBuffer::capacity(uint64_t about_to_be_freed) const {
  const uint64_t promised = kHeadroom + promised_bytes();
  Capacity capacity = TRY(backing_.packs.capacity());
  capacity.available_bytes += about_to_be_freed;
  capacity.available_bytes -= std::min(capacity.available_bytes, promised);
  return capacity;
}

Result<std::vector<BlockPool::Block>> WriteBuffer::wait_for_memory(size_t blocks) {
  Lock in_line(turn_);
  for (Deadline deadline{};; deadline = after(std::chrono::milliseconds(5))) {
    TRY(backing_.health.check());
    // Force partial chunks out only if no worker will free memory: forced cuts hurt dedup.
    const bool nothing_coming = ingest_.is_idle();
    std::vector<BlockPool::Block> taken =
        pool_.take(blocks, nothing_coming ? Deadline{} : deadline);
    if (!taken.empty()) return taken;
    if (!nothing_coming) continue;
    force_out_partial_chunks();
    taken = pool_.take(blocks, after(std::chrono::milliseconds(5)));
    if (!taken.empty()) return taken;
  }
}

void WriteBuffer::force_out_partial_chunks() {
  std::vector<std::weak_ptr<Holder>> holders;
  {
    Lock lock(holders_mutex_);
    holders.assign(holders_.begin(), holders_.end());
  }
  for (const std::weak_ptr<Holder>& holder : holders) {
    if (const std::shared_ptr<Holder> alive = holder.lock()) alive->give_up_blocks();
  }
}

WriteBuffer::Registration WriteBuffer::register_holder(std::weak_ptr<Holder> holder) {
  Lock lock(holders_mutex_);
  return holders_.insert(holders_.end(), std::move(holder));
}

void WriteBuffer::unregister_holder(Registration registration) {
  Lock lock(holders_mutex_);
  holders_.erase(registration);
}

}  // namespace ckptfs::store
