#pragma once

#include "ckptfs/codec/delta.h"
#include "store/read/chunk_loader.h"

namespace ckptfs::store {

// Gives stored chunks new forms. Each is decoded and compared before it goes into a pack, and
// replaces the old one when that pack is recorded, if it still may. Thread-safe.
class Rewriter {
 public:
  // What a new form must not exceed, to be worth writing in place of one of this size.
  static size_t worthwhile(size_t stored_size) { return stored_size - stored_size / 32; }

  Rewriter(const Backing& backing, Pins& pins, Packer& packer, ChunkLoader& loader)
      : backing_(backing), pins_(pins), packer_(packer), loader_(loader) {}

  // Returns the bytes that it saves, which are none if the delta is not allowed or not worthwhile.
  Result<uint64_t> make_delta(const Digest& digest, const Digest& base, codec::Alignment alignment);

  // Frees a delta from its base: for `base` if there is one and it serves, or else altogether.
  Status detach(const Digest& digest, const std::optional<Digest>& base);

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
