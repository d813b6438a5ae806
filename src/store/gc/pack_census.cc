#include "pack_census.h"

#include "ckptfs/base/log.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/packs.h"
#include "retired_packs.h"

namespace ckptfs::store {

Status PackCensus::take(bool look_again, const Cancellation& cancellation) {
  const uint64_t departures = backing_.coordinator.departures();
  if (!look_again && departures == departures_seen_) return {};
  const std::vector<PackId> listed = TRY(backing_.packs.list());
  std::set<PackId> unrecorded(listed.begin(), listed.end());
  for (const PackId id : packer_.unrecorded()) unrecorded.erase(id);
  std::set<PackId> unlisted;
  TRY(for_each_pack(backing_.engine, [&](PackId id, const PackRecord& pack) -> Status {
    if (unrecorded.erase(id) == 0 && pack.live_bytes > 0) unlisted.insert(id);
    return {};
  }));
  // With no pack at all, their disk is more likely not to be mounted.
  if (backing_.packs.lists_all() && !listed.empty()) TRY(flag_chunks_of_missing(unlisted));
  TRY(deal_with_unrecorded(std::move(unrecorded), cancellation));
  departures_seen_ = departures;
  return {};
}

Status PackCensus::deal_with_unrecorded(std::set<PackId> packs, const Cancellation& cancellation) {
  TRY(for_each_retired_id(backing_.engine, [&](PackId id) { packs.erase(id); }));
  if (packs.empty()) return {};
  // A mount pins a pack from before it can be listed until it is recorded.
  const kv::PinSet pins = TRY(backing_.coordinator.gather_pins(cancellation));
  for (const PackId id : packs) {
    TRY(cancellation.keep_going());
    // The pack may have been recorded, and so unpinned, just before the pins were gathered.
    if (pins.has(kv::Table::pack, id) || TRY(recorded_size(backing_.engine, id))) continue;
    const Result<bool> whole = backing_.packs.is_whole(id);
    if (whole.is(Errc::not_found)) continue;
    if (TRY(whole)) {
      TRY(set_pack_aside(backing_.engine, id, TRY(backing_.packs.size(id))));
    } else {
      log::info("removing {}, which a crash cut off", pack_name(id));
      TRY(backing_.packs.remove(id));
    }
  }
  return {};
}

Status PackCensus::flag_chunks_of_missing(const std::set<PackId>& packs) {
  std::set<PackId> missing;
  for (const PackId id : packs) {
    // It may have been written since the listing.
    if (backing_.packs.size(id).is(Errc::not_found)) missing.insert(id);
  }
  if (missing.empty()) return {};
  return for_each(backing_.engine, all_of(kv::Table::chunk), [&](const kv::Row& row) -> Status {
    const ChunkRecord chunk = TRY(decode_chunk(row.value));
    if (chunk.damaged || !missing.contains(chunk.pack)) return {};
    loader_.mark_damaged(kv::fields_of(row.key).digest(), chunk,
                         fail(Errc::corrupt, "{} is missing", pack_name(chunk.pack)).value());
    return {};
  });
}

}  // namespace ckptfs::store
