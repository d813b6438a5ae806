#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/cancellation.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/result.h"

namespace ckptfs::blob {

// Objects on a server, each written whole. A call is one attempt: after Errc::unavailable
// a retry may work, and whether a change took effect is unknown. Thread-safe.
class Bucket {
 public:
  virtual ~Bucket() = default;

  // Errc::exists if the name is taken.
  virtual Status create(const std::string& name, Bytes bytes) = 0;
  // Replaces the object, if any, in one step. Only for one whose older states matter to nobody.
  virtual Status overwrite(const std::string& name, Bytes bytes) = 0;

  // Fewer bytes than `limit` only at the object's end. Errc::not_found if there is no such object.
  virtual Status read(const std::string& name, uint64_t offset, size_t limit,
                      std::string& into) = 0;

  virtual Result<uint64_t> size(const std::string& name) = 0;

  // The sorted names in a folder such as "packs/", without that prefix.
  virtual Result<std::vector<std::string>> list(const std::string& folder) = 0;

  // Succeeds if the object is gone already.
  virtual Status remove(const std::string& name) = 0;
};

// Pauses between attempts: random, and doubling from 50 ms up to 5 s.
class Backoff {
 public:
  std::chrono::milliseconds next();

 private:
  std::chrono::milliseconds longest_{50};
};

// Retries Errc::unavailable for up to `patience`. Errc::exists may stem from an earlier attempt.
std::unique_ptr<Bucket> retrying(Bucket& below, std::chrono::milliseconds patience,
                                 Cancellation& stop);

}  // namespace ckptfs::blob
