#pragma once

#include <set>

#include "ckptfs/store/store.h"
#include "store/pack/packer.h"

namespace ckptfs::store {

// Removes packs that a crash left without a record, while they were being written or removed. Not
// thread-safe.
class Strays {
 public:
  Strays(const Backing& backing, const Packer& packer) : backing_(backing), packer_(packer) {}

  // Searches only on the first call, after another mount has left, or if `look_again`.
  Status remove(bool look_again, const Cancellation& cancellation);

 private:
  Result<std::set<PackId>> find_unrecorded(const Cancellation& cancellation);

  const Backing backing_;
  const Packer& packer_;
  std::optional<uint64_t> departures_seen_;
};

}  // namespace ckptfs::store
