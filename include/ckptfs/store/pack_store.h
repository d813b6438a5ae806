#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/ids.h"

namespace ckptfs::store {

// One pack on its way in. Used by one thread at a time.
class PackWriter {
 public:
  virtual ~PackWriter() = default;

  // The address and the length are multiples of kIoAlignment. The bytes follow the last in memory,
  // and stay there until finish() returns.
  virtual Status append(Bytes bytes) = 0;
  // Does some of finish()'s work now. It promises nothing, but a failure is final.
  virtual Status sync_ahead() { return {}; }
  // The pack is whole and durable once this succeeds. Until then, it may exist in part. Any failure
  // but Errc::no_space stops the store, so errors that pass are to be retried in here.
  virtual Status finish() = 0;
};

// Thread-safe.
class PackReader {
 public:
  virtual ~PackReader() = default;

  // Exactly `length` bytes, somewhere in `scratch`. Errc::not_found if there is no such pack,
  // Errc::corrupt if it is too short, and Errc::unavailable if a server is out of reach.
  virtual Result<Bytes> get(PackId id, uint64_t offset, size_t length, Buffer& scratch) = 0;
};

// What the store plans its work by. The defaults are those of a local disk.
struct PackCosts {
  // How far ahead of a reader to call prefetch(). Zero if no read waits for a server.
  uint64_t prefetch_bytes = 0;
  bool writes_to_disk = true;  // New packs take space on the store's own disk.
  // Packs leave that disk by themselves, so it bounds nothing, and deleting makes no room on it.
  bool evicts = false;

  // A pack is rewritten once one part in this many is dead.
  unsigned repack_routinely = 2;
  unsigned repack_after_deltas = 50;
  unsigned repack_on_request = 200;

  unsigned least_chunk_gain = 32;  // A chunk's delta must save one part in this many.
  double least_file_gain = 0;      // The share that all deltas of a file must save.
  bool deltas_need_cached_packs = false;
  bool recutting_pays = true;

  // Where each byte that moves is paid for, a rewrite must free as much as it uploads.
  void charge_for_traffic() {
    repack_after_deltas = repack_on_request = least_chunk_gain = 2;
    least_file_gain = 0.5;
  }
};

// What a place without a size reports, since programs ask.
constexpr Capacity kUnlimited{uint64_t{1} << 50, uint64_t{1} << 50};

// Where packs lie. The defaults are for a place that has no cache in front. Thread-safe.
class PackStore : public PackReader {
 public:
  enum class Admission {
    granted,
    later,    // Packs that are leaving the cache are in the way.
    refused,  // Waiting will not make more room.
  };

  // Errc::exists if the id is taken.
  virtual Result<std::unique_ptr<PackWriter>> put(PackId id) = 0;
  virtual Result<uint64_t> size(PackId id) = 0;
  // In order. All that remove() would delete, finished or not.
  virtual Result<std::vector<PackId>> list() = 0;
  // Succeeds if the pack is gone already.
  virtual Status remove(PackId id) = 0;

  // Of the place where new packs go.
  virtual Result<Capacity> capacity() = 0;
  virtual PackCosts costs() const { return {}; }
  // Makes room in the cache for that many bytes of new packs.
  virtual Admission admit(uint64_t /*bytes*/) { return Admission::granted; }

  // These bytes are about to be read. Does not wait.
  virtual void prefetch(PackId /*id*/, uint64_t /*offset*/, size_t /*length*/) {}
  virtual bool is_cached(PackId /*id*/, uint64_t /*offset*/) { return true; }
  // Forgets cached copies. Returns whether the next read may give other bytes.
  virtual bool drop_cached(PackId /*id*/) { return false; }
  // Reads the lasting copy of each pack, past any cache. It must not outlive this object.
  virtual std::shared_ptr<PackReader> origin() { return {std::shared_ptr<void>(), this}; }
};

// A file for each pack, in a directory that exists, on the disk of `space`.
std::unique_ptr<PackStore> local_packs(Disk& disk, std::string directory, const DiskSpace& space);

}  // namespace ckptfs::store
