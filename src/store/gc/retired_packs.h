#pragma once

#include "ckptfs/store/store.h"

// Packs that nothing uses, and that stay for a time: a follower may still read them, or the
// database may go back.
namespace ckptfs::store {

constexpr std::chrono::days kSetAsideTime{7};

struct RetiredPack {
  Timestamp due;
  uint64_t size = 0;
};
Result<RetiredPack> decode_retired(std::string_view value);

void retire_pack(kv::Transaction& transaction, PackId id, Retired reason, uint64_t size,
                 std::chrono::seconds time);
void unretire_pack(kv::Transaction& transaction, PackId id);
Result<bool> is_retired(kv::Reader& reader, PackId id, Retired reason);
Status for_each_retired_id(kv::Reader& reader, const std::function<void(PackId)>& visit);
Result<RetiredTotals> retired_totals(kv::Reader& reader, Retired reason);

// Removes those that are due, and others until `wanted_bytes` are free. Returns the bytes.
Result<uint64_t> remove_retired(const Backing& backing, Retired reason, uint64_t wanted_bytes,
                                const Cancellation& cancellation);

}  // namespace ckptfs::store
