#pragma once

#include <atomic>

#include "ckptfs/store/content.h"
#include "extent_map.h"
#include "records.h"

namespace ckptfs::store {

class Contents;

// A file's content, or a page of one. Until it is recorded it holds its extents; from then on they
// are loaded when wanted.
class StoredContent final : public Content {
 public:
  struct Summary {
    ContentId id;
    uint64_t size = 0;
    uint64_t data_bytes = 0;
    uint64_t extent_count = 0;
  };
  using Extents = std::shared_ptr<const ExtentMap>;

  StoredContent(Contents& contents, const Summary& summary, Pin pin, Extents unrecorded = nullptr);

  ContentId id() const override { return summary_.id; }
  uint64_t size() const override { return summary_.size; }
  uint64_t data_bytes() const override { return summary_.data_bytes; }
  uint64_t extent_count() const { return summary_.extent_count; }

  bool ready() override { return recorded_; }
  Status wait() override;
  void hurry() override;
  Status keep() override;
  uint64_t number() const override { return id().value; }

  Result<Extents> extents() override;

  // The chunk slices of the page in `extent`, clipped to the extent and at file offsets.
  static Result<std::vector<Extent>> expand(const Extent& extent);

  void mark_recorded();
  // The spool has all of it, in these files, until it is recorded.
  void mark_spooled(std::vector<kv::Spool::Hold> holds);

 private:
  Contents& contents_;
  const Summary summary_;
  const Pin pin_;
  std::atomic<bool> recorded_;
  std::atomic<bool> spooled_ = false;
  Mutex mutex_;
  std::vector<kv::Spool::Hold> holds_ GUARDED_BY(mutex_);
  Extents unrecorded_ GUARDED_BY(mutex_);
  std::weak_ptr<const ExtentMap> loaded_ GUARDED_BY(mutex_);
};

// Waits until the content is durable, visits its chunk slices in order, and returns how many bytes
// it holds inline.
using VisitSlice = std::function<Status(const Digest&, const Extent&)>;
Result<uint64_t> for_each_slice(const ContentPtr& content, const VisitSlice& visit);

}  // namespace ckptfs::store
