#pragma once

#include "ckptfs/kv/buffered_transaction.h"
#include "ckptfs/store/packs.h"
#include "remote/replica/outbox.h"

namespace ckptfs::remote {

// A follower's records, which only the writer's commits change. The writer frees a removed file
// without knowing who has it open here, so get() still finds the records of such a file, its
// contents and its chunks. scan() does not. Thread-safe, but only one thread may apply commits.
class FollowedRecords final : public kv::Engine {
 public:
  // Removed records are kept in two generations of this size, and the older one goes whole.
  static constexpr uint64_t kGenerationBytes = 128 * kMiB;

  using IsCached = std::function<bool(const store::ChunkPlace&)>;

  FollowedRecords(kv::Engine& below, IsCached is_cached,
                  uint64_t generation_bytes = kGenerationBytes)
      : below_(below), is_cached_(std::move(is_cached)), generation_bytes_(generation_bytes) {}
  Status open();

  Result<std::optional<std::string>> get(std::string_view key) override;
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return below_.scan(range, limit);
  }
  // What the layers above write is housekeeping, which the writer does too.
  Status transact(const Body& body) override { return kv::simulate(*this, body); }
  Status sync() override { return {}; }

  // From now on, commits change only where chunks are.
  void freeze_tree() { is_tree_frozen_ = true; }

  // The files that the commit, after those that are staged, removes or overwrites, sorted. None if
  // it does not even take a name away.
  Result<std::optional<std::vector<InodeId>>> losses_by(const Commit& commit);
  Status stage(const Commit& commit);
  // Makes all that is staged visible at once.
  Status publish(Shipped position);
  void discard_staged() { staged_.take(); }

 private:
  enum class Form : uint8_t { last = 'l', last_whole = 'w' };

  Status keep_old_record(const std::string& key, const std::optional<std::string>& value);
  Result<std::optional<std::string>> find_removed(Form form, std::string_view key);
  Result<std::optional<std::string>> find_removed_chunk(std::string_view key);
  Result<bool> is_readable(std::string_view chunk);
  Status start_generation();

  kv::Engine& below_;
  const IsCached is_cached_;
  const uint64_t generation_bytes_;
  std::atomic<uint64_t> generation_ = 0;
  // Only the thread that applies commits uses the rest.
  uint64_t bytes_in_generation_ = 0;
  bool is_tree_frozen_ = false;
  kv::BufferedTransaction staged_{below_};
};

}  // namespace ckptfs::remote
