#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/disk.h"

namespace ckptfs::blob {

// One object on its way in. Used by one thread at a time.
class Upload {
 public:
  virtual ~Upload() = default;

  // The address and the length are multiples of kIoAlignment. The bytes follow the last in memory,
  // and stay there until finish() returns.
  virtual Status append(Bytes bytes) = 0;

  // Does some of finish()'s work now. It promises nothing, but a failure is final.
  virtual Status get_ahead() { return {}; }

  // The object is whole and durable once this succeeds. Until then, it may exist in part.
  virtual Status finish() = 0;
};

class Cache;

// A bucket has no size, but programs ask.
constexpr Capacity kBucketCapacity{uint64_t{1} << 50, uint64_t{1} << 50};

// Immutable named objects. Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;

  // Errc::exists if the name is taken.
  virtual Result<std::unique_ptr<Upload>> put(const std::string& name) = 0;

  // Exactly `length` bytes, somewhere in `scratch`. Errc::not_found if there is no such object,
  // Errc::corrupt if it is too short.
  virtual Result<Bytes> get(const std::string& name, uint64_t offset, size_t length,
                            Buffer& scratch) = 0;

  virtual Result<uint64_t> size(const std::string& name) = 0;
  virtual Result<std::vector<std::string>> list() = 0;

  // Succeeds if the object is gone already.
  virtual Status remove(const std::string& name) = 0;

  // Null if all objects are on the local disk. If not, get() may fail with Errc::unavailable, and
  // size() and list() see only those that are.
  virtual Cache* cache() { return nullptr; }

  // Set if new objects never lie on the local disk: the space where they go. list() then sees all.
  virtual std::optional<Capacity> capacity_elsewhere() { return std::nullopt; }
};

// The local side of a storage whose objects go to a server. Thread-safe.
class Cache {
 public:
  virtual ~Cache() = default;

  // Whether a rewrite has to earn its traffic.
  virtual bool traffic_costs() const { return true; }

  virtual bool holds(const std::string& name, uint64_t offset) = 0;

  // These bytes are about to be read. Does not wait.
  virtual void expect(const std::string& name, uint64_t offset, size_t length) = 0;

  // Forgets local copies of the object, if the server has it.
  virtual void distrust(const std::string& name) = 0;

  // Evicts what it must. False if what has yet to be uploaded leaves too little.
  virtual bool make_room(uint64_t bytes) = 0;
  virtual bool is_draining() = 0;

  // The same objects, read from the server wherever it has them.
  virtual std::unique_ptr<Storage> origin() = 0;
};

}  // namespace ckptfs::blob
