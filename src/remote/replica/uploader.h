#pragma once

#include "log_format.h"
#include "remote/cache/pack_cache.h"
#include "remote/retry_loop.h"

namespace ckptfs::remote {

// Uploads packs and removes them from the bucket, several at once, in the order given. The cache's
// size bounds the upload queue. Thread-safe.
class Uploader {
 public:
  Uploader(PackCache& cache, kv::Engine& records, const LoadGauge& load, Connection& connection,
           RetryLoop& retries);

  // A damaged pack is mended first. Of one that is beyond that, it uploads what is left.
  void upload(NewPack pack, bool may_be_there);
  bool has_uploaded(PackId id) const;
  void hurry() { hurried_ = now(); }  // Queued uploads stop yielding to saves.
  bool is_idle() const { return uploading_ == 0; }

  // Call these once the commit that made or freed the pack is in the bucket.
  void release(PackId id);
  void remove(PackId id);
  void wait_for_removals(Deadline deadline) { removers_.wait_until_at_most(0, deadline); }

  uint64_t mended_packs() const { return mended_packs_; }
  uint64_t held_uploaded_bytes() const {
    return held_uploaded_bytes_;
  }  // Uploaded, and still held.

 private:
  void yield_to_saves(Deadline given);
  Result<uint64_t> send(NewPack wanted, bool may_be_there, Buffer& memory);
  Result<uint64_t> send_damaged(NewPack wanted, Buffer& memory);
  Status create(const std::string& name, Bytes pack, bool may_be_there);
  Status compare(const std::string& name, Bytes pack);

  PackCache& cache_;
  kv::Engine& records_;
  const LoadGauge& load_;
  Connection& connection_;
  RetryLoop& retries_;
  std::atomic<Deadline> hurried_;
  std::atomic<uint64_t> uploading_ = 0;
  std::atomic<uint64_t> mended_packs_ = 0;
  // Older packs stay in the bucket: chunks may have moved from them into the lost one.
  std::atomic<uint64_t> newest_lost_ = 0;
  std::atomic<uint64_t> held_uploaded_bytes_ = 0;
  mutable Mutex mutex_;
  std::map<PackId, uint64_t> uploaded_ GUARDED_BY(mutex_);  // With their sizes, until release().
  std::vector<Buffer> spare_buffers_ GUARDED_BY(mutex_);    // Until all uploads have ended.
  ThreadPool senders_;
  ThreadPool removers_;
};

}  // namespace ckptfs::remote
