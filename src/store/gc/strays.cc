#include "strays.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/kv/id_allocator.h"
#include "ckptfs/store/rebuild.h"
#include "store/pack/pack_format.h"

namespace ckptfs::store {

Status Strays::remove(bool look_again, const Cancellation& cancellation) {
  const uint64_t departures = backing_.coordinator.departures();
  if (!look_again && departures == departures_seen_) return {};
  for (const PackId id : TRY(find_unrecorded(cancellation))) {
    // The pack may have been recorded, and so unpinned, just before the pins were gathered.
    if (TRY(backing_.engine.get(key_of(kv::Table::pack, id)))) continue;
    log::info("removing {}, left over from a crash", pack_name(id));
    TRY(backing_.packs.remove(id));
  }
  departures_seen_ = departures;
  return {};
}

// A mount pins a pack from before it can be listed until it is recorded.
Result<std::set<PackId>> Strays::find_unrecorded(const Cancellation& cancellation) {
  const std::vector<PackId> listed = TRY(backing_.packs.list());
  TRY(check_not_rolled_back(backing_.engine, listed));
  std::set<PackId> unrecorded(listed.begin(), listed.end());
  for (const PackId id : packer_.unrecorded()) unrecorded.erase(id);
  TRY(for_each_pack(backing_.engine, [&](PackId id, const PackRecord&) -> Status {
    unrecorded.erase(id);
    return {};
  }));
  if (unrecorded.empty()) return unrecorded;
  const kv::PinSet pins = TRY(backing_.coordinator.gather_pins(cancellation));
  std::erase_if(unrecorded, [&](PackId id) { return pins.has(kv::Table::pack, id); });
  return unrecorded;
}

}  // namespace ckptfs::store
