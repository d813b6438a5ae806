#pragma once

#include "ckptfs/store/store.h"

namespace ckptfs::store {

// `listed` are in order. See the function of this name in rebuild.h.
Status check_not_rolled_back(kv::Engine& engine, const std::vector<PackId>& listed);

// The packs that a crash has left without a record, while they were being written or removed.
// Not thread-safe.
class Strays {
 public:
  // `found_at_open` are the packs that were there before this process wrote any.
  Strays(const Backing& backing, std::vector<PackId> found_at_open);

  // Other mounts can leave some at any time. It looks for those if one has gone, or if it is told.
  Status remove(bool look_again, const Progress& progress);

 private:
  Status find_those_of_peers(const Progress& progress);

  const Backing backing_;
  std::vector<PackId> suspects_;
  std::optional<uint64_t> departures_seen_;
};

}  // namespace ckptfs::store
