#pragma once

#include <map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/buffered_transaction.h"
#include "ckptfs/kv/rocks_engine.h"

namespace ckptfs::fuzz {

using Records = std::map<std::string, std::string, std::less<>>;

// An engine that can start from any records at once, where RocksDB would take many syncs.
class MemoryEngine final : public kv::LocalEngine {
 public:
  explicit MemoryEngine(Records records = {}) : records_(std::move(records)) {}

  Result<std::optional<std::string>> get(std::string_view key) override {
    Lock lock(mutex_);
    const auto found = records_.find(key);
    return found == records_.end() ? std::nullopt : std::optional(found->second);
  }

  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    Lock lock(mutex_);
    std::vector<kv::Row> entries;
    for (auto at = records_.lower_bound(range.begin);
         at != records_.end() && at->first < range.end && entries.size() < limit; ++at) {
      entries.push_back({at->first, at->second});
    }
    return entries;
  }

  Status transact(const Body& body) override {
    Lock turn(turn_);
    kv::BufferedTransaction transaction(*this);
    TRY(body(transaction));
    const kv::Changes changes = transaction.take();
    TRY(changes.wait());
    Lock lock(mutex_);
    for (const auto& [key, value] : changes.writes) {
      records_.erase(key);
      if (value) records_.emplace(key, *value);
    }
    return {};
  }

  Status sync() override { return {}; }

  Records records() {
    Lock lock(mutex_);
    return records_;
  }

 private:
  Mutex turn_;
  Mutex mutex_;
  Records records_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fuzz
