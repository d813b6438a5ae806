#include "scrubber.h"

#include <cmath>

#include "ckptfs/base/log.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::store {
namespace {

using std::chrono::milliseconds;

constexpr uint64_t kBytesBetweenSaves = kGiB;
constexpr uint64_t kLeastCost = 64 * kKiB;                    // The least bytes charged for a read.
constexpr milliseconds kLongestWait = std::chrono::hours(1);  // The clock may jump.

}  // namespace

Scrubber::Scrubber(const Backing& backing, ChunkLoader& loader, std::chrono::seconds interval)
    : backing_(backing),
      loader_(loader),
      interval_(interval),
      task_("scrubbing", std::chrono::seconds(1), [this](Progress&) -> Status {
        if (backing_.health.check()) task_.wake_in(TRY(step()));
        return {};
      }) {
  if (interval.count() == 0) return;
  task_.wake();
  task_.start();
}

Result<milliseconds> Scrubber::step() {
  if (!backing_.coordinator.leads()) {
    state_.reset();
    return backing_.coordinator.chore_interval();
  }
  if (!state_) TRY(load_state());
  if (state_->last_key.empty()) {
    const double left = static_cast<double>(interval_.count()) -
                        std::abs(seconds_between(state_->last_start, wall_time()));
    if (left > 0)
      return std::min(kLongestWait, milliseconds(std::llround(std::min(left, 1e9) * 1000) + 1));
    state_ = {wall_time(), all_of(kv::Table::pack).begin};
  }

  kv::Range range = all_of(kv::Table::pack);
  range.start_after(state_->last_key);
  const std::vector<kv::Row> next = TRY(backing_.engine.scan(range, 1));
  uint64_t cost = kLeastCost;
  state_->last_key = next.empty() ? "" : next[0].key;
  if (!next.empty()) {
    const PackId id{kv::fields_of(next[0].key).fixed64()};
    const PackRecord pack = TRY(find_pack(backing_.engine, id)).value_or(PackRecord());
    if (pack.live_bytes > 0) TRY(check_pack(id, pack));
    cost = std::max(cost, pack.size);
  }
  bytes_since_saving_ += cost;
  if (next.empty() || bytes_since_saving_ >= kBytesBetweenSaves) TRY(save_state());
  return milliseconds(1000 * cost / (backing_.load.is_busy() ? kMiB : kBytesPerSecond));
}

Status Scrubber::check_pack(PackId id, const PackRecord& pack) {
  const auto mended = loader_.mender().mended_copy(id, *backing_.packs.origin());
  if (mended.is(Errc::unavailable)) return Failure(mended.error());
  if (pack.has_parity && mended && !*mended) return {};
  for (const auto& [digest, form] : TRY(loader_.chunks_in(id, pack))) {
    const std::optional<ChunkRecord> record = TRY(find_chunk(backing_.engine, digest));
    if (record && record->lies_with({id, form})) TRY(check({digest, *record}));
  }
  return {};
}

Status Scrubber::check(const ChainLink& chunk) {
  const Result<Bytes> stored = loader_.load_stored(chunk, scratch_);
  if (stored) return {};
  if (stored.is(Errc::unavailable)) return Failure(stored.error());
  // The chunk is not pinned, so it may just have been moved or freed.
  const std::optional<ChunkRecord> now = TRY(find_chunk(backing_.engine, chunk.digest));
  if (now && now->lies_with(chunk.record)) loader_.mark_damaged(chunk.digest, *now, stored.error());
  return {};
}

Status Scrubber::load_state() {
  Result<ScrubRecord> saved = load_scrub(backing_.engine);
  if (!saved.is(Errc::not_found) && !saved.is(Errc::corrupt)) {
    state_ = TRY(std::move(saved));
    return {};
  }
  state_ = {wall_time(), ""};
  return save_state();
}

Status Scrubber::save_state() {
  bytes_since_saving_ = 0;
  return backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    save_scrub(transaction, *state_);
    return {};
  });
}

}  // namespace ckptfs::store
