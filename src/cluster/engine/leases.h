#pragma once

#include "ckptfs/cluster/shared_engine.h"

namespace ckptfs::cluster {

// The records by which mounts know of each other. docs/internals/format.md gives their bytes.

struct Lease {
  uint64_t id = 0;
  Membership membership;
  Timestamp joined;
  Timestamp renewed;      // Zero once its mount has left.
  uint64_t answered = 0;  // The number of the last pin request it answered.

  bool has_left() const { return renewed == Timestamp(); }
  double seconds_left(Timestamp now) const {
    return std::chrono::duration<double>(membership.lease).count() - seconds_between(renewed, now);
  }
};

Result<Lease> decode_lease(const kv::Row& record);
Result<std::vector<Lease>> load_leases(kv::Reader& reader);  // The oldest first.
void save_lease(kv::Transaction& transaction, const Lease& lease);

// Stored outside the lease, which version 1 mounts decode before checking the store's version.
void save_format_version(kv::Transaction& transaction, const Lease& lease);

// Zero if none may lead.
uint64_t leader_of(const std::vector<Lease>& leases);

// Removes all records of the member, unless its lease has been renewed since it was seen.
Status evict(kv::Transaction& transaction, const Lease& seen);

void save_pins(kv::Transaction& transaction, uint64_t member, const kv::PinSet& pins);
Status add_saved_pins(kv::Reader& reader, uint64_t member, kv::PinSet& pins);

constexpr std::string_view kPinRequests = "roll";  // The counter of pin requests.

}  // namespace ckptfs::cluster
