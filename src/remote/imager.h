#pragma once

#include "ckptfs/base/thread_pool.h"
#include "outbox.h"
#include "persistence.h"

namespace ckptfs::remote {

// Now and then puts an image of the database into the bucket, and cuts the log back to the image
// before it. Thread-safe.
class Imager {
 public:
  Imager(Outbox& outbox, Connection& connection, Persistence& persistence,
         uint64_t segments_per_image);

  // After each segment, with the segment that the bucket's newest image is named for, or 0.
  void consider(uint64_t newest_image, uint64_t segment_bytes);

  void wait_until_idle(Deadline deadline) { worker_.wait_until_at_most(0, deadline); }

 private:
  bool is_due(uint64_t newest_image) const;
  Status make(uint64_t newest_image);
  Result<Image> write_parts(uint64_t segment);
  Status write(const std::string& name, const Items& items);
  Status remove_those_before(uint64_t segment);

  Outbox& outbox_;
  Connection& connection_;
  Persistence& persistence_;
  const uint64_t segments_per_image_;
  std::atomic<uint64_t> image_bytes_ = 0;  // Of the newest, once that is known.
  std::atomic<uint64_t> log_bytes_ = 0;    // Since it, or since opening.
  std::atomic<uint64_t> last_made_ = 0;
  ThreadPool worker_;
};

}  // namespace ckptfs::remote
