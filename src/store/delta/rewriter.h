#pragma once

#include "ckptfs/codec/delta.h"
#include "store/read/chunk_loader.h"

namespace ckptfs::store {

// Re-encodes stored chunks. Each new form is decoded and compared before it goes into a pack, and
// replaces the old form when that pack is recorded, if that is still valid then. Thread-safe.
class Rewriter {
 public:
  // The largest new form that is worth writing in place of one of `stored_size`.
  static size_t worthwhile(size_t stored_size) { return stored_size - stored_size / 32; }

  Rewriter(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader)
      : backing_(backing), pins_(pins), packer_(packer), loader_(loader) {}

  // Returns the bytes saved: zero if the delta is not allowed or not worthwhile.
  Result<uint64_t> make_delta(const Digest& digest, const Digest& base, codec::Alignment alignment);

  // Re-encodes a delta without its current base: against `base` if that pays, or else whole.
  // Returns whether it is still a delta.
  Result<bool> detach(const Digest& digest, const std::optional<Digest>& base);

  // Since the last finish().
  uint64_t written_bytes() const { return written_bytes_; }

  // Waits until the new forms are recorded.
  Status finish();

 private:
  // The size of the delta, if it is written.
  Result<std::optional<size_t>> write_delta(const ChainLink& chunk, const Pin& pin,
                                            const Digest& base, codec::Alignment alignment,
                                            size_t max_size);
  Status write(const ChainLink& chunk, const Pin& pin, const std::optional<ChunkForm::Delta>& delta,
               Bytes stored);

  const Backing backing_;
  Pins& pins_;
  Packer& packer_;
  ChunkLoader& loader_;
  std::atomic<uint64_t> written_bytes_ = 0;
  Mutex mutex_;
  std::set<PackId> packs_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::store
