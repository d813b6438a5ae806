#pragma once

#include "chains.h"
#include "chunk_memory.h"
#include "packer.h"

namespace ckptfs::store {

// Fetches, decodes and verifies chunks, and marks the damaged ones so that they stop counting as
// duplicates. The caller keeps the chunk from being collected. Thread-safe.
class ChunkLoader {
 public:
  enum class Verify { fast_hash, sha256 };

  ChunkLoader(const Backing& backing, Packer& packer) : backing_(backing), packer_(packer) {}

  Result<SharedBytes> load(const Digest& digest, Verify verify = Verify::fast_hash);

  // The stored bytes at this very place, in `scratch`, once they are seen to be sound.
  Result<Bytes> load_stored(const Link& link, Buffer& scratch);

  // Does nothing if the chunk has left the place that `record` gives.
  void mark_damaged(const Digest& digest, const ChunkRecord& record, const Error& cause);

  uint64_t damaged_reads() const { return damaged_reads_; }

 private:
  Result<Bytes> fetch(const ChunkRecord& record, Buffer& scratch);
  Result<SharedBytes> load_at(const Digest& digest, Verify verify, size_t depth);
  Result<SharedBytes> load_base(const Link& link, size_t depth);
  Result<SharedBytes> fetch_and_decode(const Link& link, Bytes base, Verify verify);
  Result<SharedBytes> decode(const Link& link, Bytes stored, Bytes base, Verify verify);

  ChunkMemory memory_;
  const Backing backing_;
  Packer& packer_;
  std::atomic<uint64_t> damaged_reads_ = 0;
};

}  // namespace ckptfs::store
