#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/ids.h"

namespace ckptfs::store {

// Writes one new pack. Used by one thread at a time.
class PackWriter {
 public:
  virtual ~PackWriter() = default;

  // The address and length must be multiples of kIoAlignment. The bytes must directly follow the
  // previous append's in memory, and stay valid until finish() returns.
  virtual Status append(Bytes bytes) = 0;
  // Starts syncing early, to shorten finish(). Success promises nothing; a failure is final.
  virtual Status sync_ahead() { return {}; }
  // The pack is whole and durable once this succeeds. Until then, it may exist in part. Any failure
  // but Errc::no_space stops the store until it is reopened, so implementations retry for long.
  virtual Status finish() = 0;
};

// Thread-safe.
class PackReader {
 public:
  virtual ~PackReader() = default;

  // Exactly `length` bytes, somewhere in `scratch`. Errc::not_found if there is no such pack,
  // Errc::corrupt if it is too short or unreadable there, and Errc::unavailable if a server is out
  // of reach.
  virtual Result<Bytes> get(PackId id, uint64_t offset, size_t length, Buffer& scratch) = 0;
};

// The cost model by which the store plans its work. The defaults suit a local disk.
struct PackCosts {
  // How far ahead of a reader to call prefetch(). Zero if no read waits for a server.
  uint64_t prefetch_bytes = 0;
  bool writes_to_disk = true;  // New packs take space on the store's own disk.
  // The local disk is only a cache: it does not limit capacity, and deleting frees none of it.
  bool evicts = false;

  // A pack is rewritten once 1/N of it is dead.
  unsigned repack_routinely = 2;
  unsigned repack_after_deltas = 50;
  unsigned repack_on_request = 200;

  unsigned least_chunk_gain = 32;  // A delta must save 1/N of its chunk.
  double least_file_gain = 0;      // The share of a file that its deltas must save.
  bool deltas_need_cached_packs = false;
  bool recutting_pays = true;
  bool adding_parity_pays = true;  // By rewriting the packs of format version 1.

  // For metered traffic: a rewrite must free as much as it uploads.
  void charge_for_traffic() {
    repack_after_deltas = repack_on_request = least_chunk_gain = 2;
    least_file_gain = 0.5;
  }
};

// The capacity reported for storage without a size limit, since programs expect a number.
constexpr Capacity kUnlimited{uint64_t{1} << 50, uint64_t{1} << 50};

// Where packs are stored. The default methods suit storage with no cache in front. Thread-safe.
class PackStore : public PackReader {
 public:
  enum class Admission {
    granted,
    later,    // Room will come once packs have left the cache.
    refused,  // Waiting will not make more room.
  };

  // Errc::exists if the id is taken.
  virtual Result<std::unique_ptr<PackWriter>> put(PackId id) = 0;
  virtual Result<uint64_t> size(PackId id) = 0;
  // Every pack, finished or not, sorted by id. Unless lists_all(), only those that may lack a
  // record.
  virtual Result<std::vector<PackId>> list() = 0;
  virtual bool lists_all() const { return true; }
  // Whether a listed pack was finished.
  virtual Result<bool> is_whole(PackId id);
  // Succeeds if the pack is gone already.
  virtual Status remove(PackId id) = 0;

  // The capacity of the storage that new packs are written to.
  virtual Result<Capacity> capacity() = 0;
  virtual PackCosts costs() const { return {}; }
  // Makes room in the cache for that many bytes of new packs.
  virtual Admission admit(uint64_t /*bytes*/) { return Admission::granted; }

  // A hint that these bytes are about to be read. Does not block.
  virtual void prefetch(PackId /*id*/, uint64_t /*offset*/, size_t /*length*/) {}
  virtual bool is_cached(PackId /*id*/, uint64_t /*offset*/) { return true; }
  // Forgets cached copies. Returns whether the next read may give other bytes.
  virtual bool drop_cached(PackId /*id*/) { return false; }
  // A reader of the authoritative copies, bypassing any cache. Must not outlive this object.
  virtual std::shared_ptr<PackReader> origin() { return {std::shared_ptr<void>(), this}; }
};

// A file for each pack, in a directory that exists, on the disk of `space`.
std::unique_ptr<PackStore> local_packs(Disk& disk, std::string directory, const DiskSpace& space);

}  // namespace ckptfs::store
