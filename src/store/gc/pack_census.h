#pragma once

#include "store/read/chunk_loader.h"

namespace ckptfs::store {

// Compares the packs that there are with their records. A pack without a record is removed if a
// crash cut it off, and else set aside. The chunks of a missing pack are flagged, so that no new
// file comes to rely on them. Not thread-safe.
class PackCensus {
 public:
  PackCensus(const Backing& backing, const Packer& packer, ChunkLoader& loader)
      : backing_(backing), packer_(packer), loader_(loader) {}

  // Does so only on the first call, after another mount has left, or if `look_again`.
  Status take(bool look_again, const Cancellation& cancellation);

 private:
  Status deal_with_unrecorded(std::set<PackId> packs, const Cancellation& cancellation);
  Status flag_chunks_of_missing(const std::set<PackId>& packs);

  const Backing backing_;
  const Packer& packer_;
  ChunkLoader& loader_;
  std::optional<uint64_t> departures_seen_;
};

}  // namespace ckptfs::store
