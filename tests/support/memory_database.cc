#include "support/memory_database.h"

#include <algorithm>
#include <cstdlib>

#include "ckptfs/kv/postgres.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

class MemorySession final : public kv::Session {
 public:
  MemorySession(MemoryServer& server, const std::atomic<bool>& cut) : server_(server), cut_(cut) {}

  Result<kv::Values> get(const std::vector<std::string>& keys) override {
    if (cut_) return lost();
    kv::Values values;
    Lock lock(server_.mutex);
    for (const std::string& key : keys) values[key] = value_of(key);
    return values;
  }

  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    if (cut_) return lost();
    Lock lock(server_.mutex);
    return entries_in(range, limit);
  }

  Result<Timestamp> now() override {
    if (cut_) return lost();
    return wall_time();
  }

  Result<bool> commit(const kv::Proposal& proposal) override {
    if (cut_) return lost();
    Lock lock(server_.mutex);
    if (server_.random() % 2 == 0) {
      for (const kv::Proposal& late : std::exchange(server_.late, {})) apply(late);
    }
    switch (server_.misbehaves ? server_.random() % 16 : UINT32_MAX) {
      case 0: return false;
      case 1: apply(proposal); return lost();
      case 2: return lost();
      case 3: server_.late.push_back(proposal); return lost();
      default: return apply(proposal);
    }
  }

  Status lock(const std::vector<std::string>& /*keys*/, bool /*everything*/) override { return {}; }
  Status unlock() override { return {}; }

 private:
  static Failure lost() { return fail(Errc::unavailable, "the connection was lost"); }

  std::optional<std::string> value_of(const std::string& key) const REQUIRES(server_.mutex) {
    const auto found = server_.records.find(key);
    return found == server_.records.end() ? std::nullopt : std::optional(found->second);
  }

  std::vector<kv::Row> entries_in(const kv::Range& range, size_t limit) const
      REQUIRES(server_.mutex) {
    std::vector<kv::Row> entries;
    for (auto next = server_.records.lower_bound(range.begin);
         next != server_.records.end() && next->first < range.end && entries.size() < limit;
         ++next) {
      entries.push_back({next->first, next->second});
    }
    return entries;
  }

  bool apply(const kv::Proposal& proposal) REQUIRES(server_.mutex) {
    for (const auto& [key, value] : proposal.expected) {
      if (value_of(key) != value) return false;
    }
    for (const auto& [range, entries] : proposal.counts) {
      if (entries_in(range, entries + 1).size() != entries) return false;
    }
    for (const auto& [key, value] : proposal.writes) {
      server_.records.erase(key);
      if (value) server_.records.emplace(key, *value);
    }
    return true;
  }

  MemoryServer& server_;
  const std::atomic<bool>& cut_;
};

}  // namespace

Result<std::unique_ptr<kv::Session>> MemoryDatabase::connect() {
  return std::make_unique<MemorySession>(*server_, *cable_);
}

bool tests_a_shared_engine() { return !variable("CKPTFS_TEST_ENGINE").empty(); }

OpenDatabase empty_database() {
  if (variable("CKPTFS_TEST_ENGINE") != "postgres") {
    return [server = std::make_shared<MemoryServer>()] {
      return std::make_unique<MemoryDatabase>(server);
    };
  }
  const std::string url = variable("CKPTFS_TEST_POSTGRES");
  if (url.empty()) {
    fmt::print(stderr, "SKIPPED: THERE IS NO POSTGRESQL; tools/test starts one\n");
    std::_Exit(77);
  }
  const kv::PostgresAddress address = must(kv::PostgresAddress::parse(url));
  must(kv::prepare_postgres(address));
  const auto database = kv::postgres_database(address);
  const auto session = must(database->connect());
  kv::Proposal clearing;
  for (const kv::Row& old : must(session->scan({"", "\xff"}, SIZE_MAX))) clearing.writes[old.key];
  CHECK(must(session->commit(clearing)));
  return [address] { return kv::postgres_database(address); };
}

}  // namespace ckptfs::test
