#pragma once

#include "store/delta/rewriter.h"

namespace ckptfs::store {

// Re-encodes the deltas of bases that no content refers to any more, so that a sweep can free those
// bases. Not thread-safe.
class Rebaser {
 public:
  Rebaser(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader)
      : backing_(backing), pins_(pins), rewriter_(backing, pins, packer, loader) {}

  // Continues the pass over base-only chunks until it has written `budget` bytes or `may_continue`
  // returns false. Returns the bytes written.
  Result<uint64_t> run(uint64_t budget, const std::function<bool()>& may_continue,
                       const Cancellation& cancellation);

  // Whether the last run ended its pass.
  bool is_through() const { return resume_after_.empty(); }

 private:
  Status release(const Digest& base);

  const Backing backing_;
  Pins& pins_;
  Rewriter rewriter_;
  std::string resume_after_;
};

}  // namespace ckptfs::store
