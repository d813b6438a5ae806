#pragma once

#include <functional>
#include <optional>

#include "ckptfs/blob/bucket.h"

namespace ckptfs::remote {

constexpr uint64_t kMinCacheSize = 256 * kMiB;

// How to initialise a fresh folder.
enum class Start {
  create,     // A new store, in an empty prefix.
  take_over,  // The store that the prefix holds. Its previous writer is fenced.
  look,       // A copy of that store as it is now, which never writes to the bucket.
  follow,     // Such a copy, which keeps up with the writer.
};

struct Source;

struct Options {
  std::string url;  // For a fresh folder; without it, the store has no bucket.
  Start start = Start::create;
  const Source* source = nullptr;    // If set, a new store is a copy of this.
  bool refuses_live_writer = false;  // Fail, rather than start, while a writer's heartbeat goes on.

  bool only_reads() const { return start == Start::look || start == Start::follow; }

  // If not given, the store's saved settings apply.
  std::string key_file;
  bool instance_credentials = false;

  uint64_t cache_size = 0;  // 0 for half of the available disk space.
  bool uploads = true;      // If false, changes stay local until a later opening.

  std::chrono::milliseconds linger{1000};  // Between segments of the log, unless someone waits.
  uint64_t segments_per_snapshot = 256;
  std::chrono::milliseconds beat_interval{2000};
  std::chrono::milliseconds poll_interval{500};  // Of a follower.
  std::optional<std::chrono::seconds>
      patience;  // How long to retry in an outage; default: 6 timeouts.
  std::function<std::unique_ptr<blob::Bucket>()> open_bucket;  // Takes the place of S3.
};

}  // namespace ckptfs::remote
