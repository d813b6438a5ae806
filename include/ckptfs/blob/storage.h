#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/result.h"

namespace ckptfs::blob {

// One object on its way in. Used by one thread at a time.
class Upload {
 public:
  virtual ~Upload() = default;

  // The address and the length are multiples of kIoAlignment.
  virtual Status append(Bytes bytes) = 0;

  // The object is whole and durable once this succeeds. Until then, it may exist in part.
  virtual Status finish() = 0;
};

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
};

}  // namespace ckptfs::blob
