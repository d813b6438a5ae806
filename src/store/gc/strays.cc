#include "strays.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/kv/id_allocator.h"
#include "store/pack/pack_format.h"

namespace ckptfs::store {

Status check_not_rolled_back(kv::Engine& engine, const std::vector<PackId>& listed) {
  if (listed.empty() || listed.back().value <= TRY(pack_ids(engine).highest_reserved())) return {};
  return fail(Errc::corrupt,
              "the metadata database is older than the pack {}: it has been replaced or has lost "
              "records. Nothing was removed",
              pack_name(listed.back()));
}

Strays::Strays(const Backing& backing, std::vector<PackId> found_at_open) : backing_(backing) {
  if (backing.peers == nullptr) suspects_ = std::move(found_at_open);
}

Status Strays::remove(bool look_again, const Progress& progress) {
  if (backing_.peers != nullptr) {
    const uint64_t departures = backing_.peers->departures();
    if (look_again || departures != departures_seen_) TRY(find_those_of_peers(progress));
    departures_seen_ = departures;
  }
  for (; !suspects_.empty(); suspects_.pop_back()) {
    const PackId id = suspects_.back();
    if (TRY(backing_.engine.get(key_of(kv::Table::pack, id)))) continue;
    log::info("removing {}, left over from a crash", pack_name(id));
    TRY(backing_.blobs.remove(pack_name(id)));
  }
  suspects_.shrink_to_fit();
  return {};
}

// A mount holds a pack from before it is listed until it is recorded.
Status Strays::find_those_of_peers(const Progress& progress) {
  const std::vector<PackId> listed = TRY(list_packs(backing_.blobs));
  TRY(check_not_rolled_back(backing_.engine, listed));
  std::unordered_set<PackId> unrecorded(listed.begin(), listed.end());
  TRY(for_each_pack(backing_.engine, [&](PackId id, const PackRecord&) -> Status {
    unrecorded.erase(id);
    return {};
  }));
  if (unrecorded.empty()) return {};
  const kv::PinSet holds = TRY(backing_.peers->gather_pins(progress));
  std::erase_if(unrecorded, [&](PackId id) { return holds.has(kv::Table::pack, id); });
  suspects_.assign(unrecorded.begin(), unrecorded.end());
  return {};
}

}  // namespace ckptfs::store
