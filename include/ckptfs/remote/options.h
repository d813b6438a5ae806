#pragma once

#include <functional>
#include <optional>

#include "ckptfs/blob/bucket.h"

namespace ckptfs::remote {

constexpr uint64_t kMinCacheSize = 256 * kMiB;

// What a fresh folder is to be.
enum class Start {
  create,     // A new store, in an empty prefix.
  take_over,  // The store that the prefix holds. Whoever wrote it before is fenced.
  look,       // A copy of that, which never writes to the bucket.
};

struct Options {
  std::string url;  // For a fresh folder; without it, the store has no bucket.
  Start start = Start::create;

  // Where these are not given, what the store remembers stands.
  std::string key_file;
  bool instance_credentials = false;

  uint64_t cache_size = 0;  // 0 for half of the space that the disk has for it.
  bool uploads = true;      // Without it, changes wait for a later opening.

  std::chrono::milliseconds linger{1000};  // Between segments of the log, unless someone waits.
  uint64_t segments_per_snapshot = 256;
  std::optional<std::chrono::seconds>
      patience;  // For an outage; by default six timeouts of a request.
  std::function<std::unique_ptr<blob::Bucket>()> open_bucket;  // Takes the place of S3.
};

}  // namespace ckptfs::remote
