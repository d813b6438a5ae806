#pragma once

#include "chunk_memory.h"
#include "pack_mender.h"
#include "store/model/delta_chains.h"
#include "store/pack/packer.h"

namespace ckptfs::store {

// Fetches, decodes and verifies chunks. It flags those that parity cannot mend, so that
// deduplication stops using them. The caller keeps the chunk from being collected. Thread-safe.
class ChunkLoader {
 public:
  ChunkLoader(const Backing& backing, Packer& packer, std::function<void()> on_damaged_pack)
      : backing_(backing), packer_(packer), mender_(backing, std::move(on_damaged_pack)) {}

  uint64_t prefetch_bytes() const { return backing_.packs.costs().prefetch_bytes; }
  void prefetch(const Digest& digest);

  Result<SharedBytes> load(const Digest& digest);
  // Reads the chunk from `packs`, and also compares its SHA-256. Clears its flag if it is sound.
  Status verify(const Digest& digest, PackReader& packs);

  // The verified, still encoded bytes at exactly this location, in `scratch`.
  Result<Bytes> load_stored(const ChainLink& link, Buffer& scratch);

  // Flags the chunk, unless it has moved since `record` was read or `cause` is Errc::unavailable.
  void mark_damaged(const Digest& digest, const ChunkRecord& record, const Error& cause);

  // The pack's index, mended if need be.
  Result<std::vector<IndexEntry>> load_index(PackId id, const PackRecord& pack, PackReader& packs);
  // The chunks that were put in a pack: from its index or, if that is lost, from all chunk records.
  Result<std::vector<IndexEntry>> chunks_in(PackId id, const PackRecord& pack);

  PackMender& mender() { return mender_; }
  void trim() {
    memory_.trim();
    mender_.trim();
  }

  uint64_t damaged_reads() const { return damaged_reads_; }
  uint64_t damaged_chunks() const { return damaged_chunks_; }

 private:
  struct Source {
    PackReader& packs;
    bool compares_digest = false;
  };

  template <class Read>
  std::invoke_result_t<Read, PackReader&> past_damage(PackId id, bool is_known, PackReader& packs,
                                                      const Read& read);
  Status set_flag(const Digest& digest, const ChunkRecord& record, bool damaged);

  Result<SharedBytes> load_at(const Digest& digest, Source source, size_t depth);
  Result<SharedBytes> load_base(const ChainLink& link, PackReader& packs, size_t depth);
  Result<SharedBytes> fetch_and_decode(const ChainLink& link, Bytes base, Source source);
  Result<SharedBytes> decode(const ChainLink& link, Bytes stored, Bytes base, Source source);

  ChunkMemory memory_;
  const Backing backing_;
  Packer& packer_;
  PackMender mender_;
  std::atomic<uint64_t> damaged_reads_ = 0;
  std::atomic<uint64_t> damaged_chunks_ = 0;
};

}  // namespace ckptfs::store
