#pragma once

#include <unordered_map>

#include "ckptfs/remote/replica.h"
#include "log_format.h"

namespace ckptfs::remote {

// The last segment and commit that are in the bucket.
struct Shipped {
  uint64_t segment = 0;
  uint64_t commit = 0;
  uint64_t link = 0;  // That segment's link().
};

void save_shipped(kv::Transaction& transaction, Shipped shipped);
Result<Shipped> load_shipped(kv::Reader& reader);

// Runs the body, and returns what it wrote.
Result<Commit> record(kv::Transaction& transaction, const kv::Engine::Body& body);

// Wraps an engine, so that each transaction also stores a copy of its writes, numbered in commit
// order, until that copy has been shipped. Thread-safe.
class Outbox final : public kv::Engine {
 public:
  // Called for each commit that is found at opening, and after each new one.
  using Listener = std::function<void(const Commit&)>;

  using HashOf = std::function<uint64_t(PackId)>;

  Outbox(kv::Engine& below, HashOf hash_of, Listener listener)
      : below_(below), hash_of_(std::move(hash_of)), listener_(std::move(listener)) {}
  Status open();

  Result<std::optional<std::string>> get(std::string_view key) override { return below_.get(key); }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return below_.scan(range, limit);
  }
  Status transact(const Body& body) override;
  Status sync() override { return below_.sync(); }

  // The encoded commit, if it exists and has not been shipped.
  Result<std::optional<std::string>> commit(uint64_t number);

  // Removes the oldest commits, which `segment` has just shipped. Call from one thread only.
  Status mark_shipped(const Segment& segment);

  // For keys of inodes and directory entries. May name a later commit than is needed, if more than
  // kMaxTrackedKeys are waiting; never an earlier one.
  kv::UploadPosition position_of(const std::vector<std::string>& keys) const;

  Result<uint64_t> last_commit();
  Shipped shipped() const;
  uint64_t bytes() const { return std::max<int64_t>(bytes_, 0); }

 private:
  static constexpr size_t kMaxTrackedKeys = 262144;

  void track(const Commit& commit, uint64_t number);

  kv::Engine& below_;
  const HashOf hash_of_;
  const Listener listener_;
  std::atomic<int64_t> bytes_ = 0;  // A commit may be shipped before it is counted.
  mutable Mutex mutex_;
  Shipped shipped_ GUARDED_BY(mutex_);
  // The last unshipped commit that wrote each key, by the key's hash.
  std::unordered_map<uint64_t, uint64_t> last_writes_ GUARDED_BY(mutex_);
  uint64_t last_untracked_ GUARDED_BY(mutex_) = 0;  // Commits up to this may have written any key.
};

}  // namespace ckptfs::remote
