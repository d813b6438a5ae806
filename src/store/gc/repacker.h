#pragma once

#include <unordered_set>

#include "store/read/chunk_loader.h"

namespace ckptfs::store {

// Gives disk space back: removes packs that hold nothing live, after moving what is left in the
// mostly dead and the tiny ones to new packs. Not thread-safe.
class Repacker {
 public:
  enum class Effort { routine, thorough };  // PackCosts says how dead a pack must be for each.
  using Packs = std::vector<std::pair<PackId, PackRecord>>;
  struct Plan {
    Packs empty;
    Packs sparse;       // The least live first. Damaged ones are among them.
    Packs unprotected;  // Others, that have no parity.
  };

  // A freed pack stays for `keep_freed`.
  Repacker(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader,
           std::chrono::seconds keep_freed)
      : backing_(backing), pins_(pins), packer_(packer), loader_(loader), keep_freed_(keep_freed) {}

  Result<Plan> plan(kv::Reader& reader, Effort effort) const;

  // Removes the packs, skipping any that still has live bytes.
  Status remove(const Packs& packs, Collected& collected);

  // Stops early, and returns false, once `may_continue` says no.
  Result<bool> rewrite(const Packs& packs, const std::function<bool()>& may_continue,
                       Progress& progress, Collected& collected);

 private:
  Status move_chunks(PackId id, const PackRecord& record, std::set<PackId>& targets);

  const Backing backing_;
  Pins& pins_;
  Packer& packer_;
  ChunkLoader& loader_;
  const std::chrono::seconds keep_freed_;
  std::unordered_set<PackId> damaged_;  // Routine repacking does not try these again.
};

}  // namespace ckptfs::store
