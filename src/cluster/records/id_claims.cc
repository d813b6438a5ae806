#include "id_claims.h"

#include <map>

#include "ckptfs/kv/id_allocator.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/kv/write_filter.h"

namespace ckptfs::cluster {
namespace {

constexpr uint64_t kBlockSize = 1 << 16;
constexpr uint64_t kLongestSkip = 1 << 16;  // In blocks.

class ClaimingEngine final : public kv::Engine {
 public:
  ClaimingEngine(kv::Engine& below, remote::Connection& connection)
      : below_(below), connection_(connection) {}

  Result<std::optional<std::string>> get(std::string_view key) override { return below_.get(key); }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return below_.scan(range, limit);
  }
  Status sync() override { return below_.sync(); }

  Status transact(const Body& body) override {
    return below_.transact([&](kv::Transaction& transaction) {
      Filter filter(transaction, *this);
      return body(filter);
    });
  }

  Result<Ids> reserve_ids(std::string_view counter, uint64_t /*count*/) override {
    // A claim that is taken means that the counter has gone back, by any number of blocks.
    for (uint64_t skip = 0;; skip = std::min(2 * skip + 1, kLongestSkip)) {
      uint64_t block = 0;
      TRY(below_.transact([&](kv::Transaction& transaction) -> Status {
        const uint64_t last = TRY(read_number(transaction, kv::counter_key(counter)));
        block = round_up(last, kBlockSize) / kBlockSize + skip;
        TRY(kv::IdAllocator::skip(transaction, counter, (block + 1) * kBlockSize - last));
        return {};
      }));
      const Status claimed = claim(fmt::format("ids/{}-{:016x}", counter, block));
      if (claimed.is(Errc::exists)) continue;
      TRY(claimed);
      return Ids{block * kBlockSize + 1, (block + 1) * kBlockSize};
    }
  }

 private:
  struct Filter final : kv::WriteFilter {
    Filter(kv::Transaction& below, ClaimingEngine& owner) : WriteFilter(below), engine(owner) {}

    Result<uint64_t> new_id(std::string_view counter) override {
      return engine.allocator_of(counter).next();
    }

    ClaimingEngine& engine;
  };

  Status claim(const std::string& name) {
    return connection_.persist([&]() -> Status {
      TRY(connection_.verify());
      return connection_.bucket().create(name, bytes_of("\n"));
    });
  }

  kv::IdAllocator& allocator_of(std::string_view counter) {
    Lock lock(mutex_);
    return allocators_.try_emplace(std::string(counter), *this, counter, kBlockSize).first->second;
  }

  kv::Engine& below_;
  remote::Connection& connection_;
  Mutex mutex_;
  std::map<std::string, kv::IdAllocator> allocators_ GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<kv::Engine> with_claimed_ids(kv::Engine& below, remote::Connection& connection) {
  return std::make_unique<ClaimingEngine>(below, connection);
}

}  // namespace ckptfs::cluster
