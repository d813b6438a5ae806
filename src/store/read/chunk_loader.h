#pragma once

#include "chunk_memory.h"
#include "store/model/delta_chains.h"
#include "store/pack/packer.h"

namespace ckptfs::store {

// Fetches, decodes and verifies chunks, and marks the damaged ones so that they stop counting as
// duplicates. The caller keeps the chunk from being collected. Thread-safe.
class ChunkLoader {
 public:
  enum class Verify { fast_hash, sha256 };

  ChunkLoader(const Backing& backing, Packer& packer) : backing_(backing), packer_(packer) {}

  // One that reads from `blobs` instead.
  ChunkLoader(const ChunkLoader& other, blob::Storage& blobs)
      : ChunkLoader({other.backing_.engine, blobs, other.backing_.space, other.backing_.health,
                     other.backing_.peers},
                    other.packer_) {}

  // Whether chunks may have to be downloaded, and so are worth expecting.
  bool is_remote() const { return backing_.blobs.cache() != nullptr; }
  void expect(const Digest& digest);

  Result<SharedBytes> load(const Digest& digest, Verify verify = Verify::fast_hash);

  // The stored bytes at this very place, in `scratch`, once they are seen to be sound.
  Result<Bytes> load_stored(const ChainLink& link, Buffer& scratch);

  // Does nothing if the chunk has left the place that `record` gives, or was only out of reach.
  void mark_damaged(const Digest& digest, const ChunkRecord& record, const Error& cause);

  uint64_t damaged_reads() const { return damaged_reads_; }
  uint64_t damaged_chunks() const { return damaged_chunks_; }

 private:
  template <class Read>
  std::invoke_result_t<Read> past_bad_copies(const ChunkRecord& record, const Read& read);
  Result<Bytes> fetch(const ChunkRecord& record, Buffer& scratch);
  Result<SharedBytes> load_at(const Digest& digest, Verify verify, size_t depth);
  Result<SharedBytes> load_base(const ChainLink& link, size_t depth);
  Result<SharedBytes> fetch_and_decode(const ChainLink& link, Bytes base, Verify verify);
  Result<SharedBytes> decode(const ChainLink& link, Bytes stored, Bytes base, Verify verify);

  ChunkMemory memory_;
  const Backing backing_;
  Packer& packer_;
  std::atomic<uint64_t> damaged_reads_ = 0;
  std::atomic<uint64_t> damaged_chunks_ = 0;
};

}  // namespace ckptfs::store
