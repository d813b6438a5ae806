#include <set>

#include "wire.h"

namespace ckptfs::kv {
namespace {

using namespace postgres;

// Overrides the server's defaults. A disconnected mount must soon lose its locks. The table is only
// read by key, so a sequential scan planned while it was small must not stay in use.
constexpr const char* kSettings = R"(
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '5s';
SET tcp_keepalives_idle = 5;
SET tcp_keepalives_interval = 1;
SET tcp_user_timeout = 10000;
SET enable_seqscan = off;
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') = 'off';
)";

template <class Keys>
Parameter key_array(const Keys& keys) {
  Array array;
  for (const auto& key : keys) array.add(key);
  return array.of_bytes();
}

std::pair<Parameter, Parameter> columns_of(const Values& values) {
  Array keys;
  Array bytes;
  for (const auto& [key, value] : values) {
    keys.add(key);
    bytes.add(value);
  }
  return {keys.of_bytes(), bytes.of_bytes()};
}

class PostgresSession final : public Session {
 public:
  explicit PostgresSession(Wire wire) : wire_(std::move(wire)) {}

  Result<Values> get(const std::vector<std::string>& keys) override {
    const Rows rows = TRY(wire_.run(
        "SELECT key, value FROM ckptfs_records WHERE key = ANY ($1) AND value IS NOT NULL",
        {key_array(keys)}));
    Values values;
    for (const std::string& key : keys) values[key];
    for (int row = 0; row < rows.size(); ++row) values[rows.bytes(row, 0)] = rows.bytes(row, 1);
    return values;
  }

  Result<std::vector<Row>> scan(const Range& range, size_t limit) override {
    const Rows rows = TRY(wire_.run(
        "SELECT key, value FROM ckptfs_records WHERE key >= $1 AND key < $2 AND value IS NOT NULL "
        "ORDER BY key LIMIT $3",
        {bytes_parameter(range.begin), bytes_parameter(range.end),
         number_parameter(std::min<uint64_t>(limit, INT64_MAX))}));
    std::vector<Row> entries;
    entries.reserve(rows.size());
    for (int row = 0; row < rows.size(); ++row) {
      entries.push_back({rows.bytes(row, 0), rows.bytes(row, 1)});
    }
    return entries;
  }

  Result<Timestamp> now() override {
    const uint64_t microseconds =
        TRY(wire_.run("SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint")).number(0, 0);
    return Timestamp{static_cast<int64_t>(microseconds / 1000000),
                     static_cast<uint32_t>(microseconds % 1000000 * 1000)};
  }

  Result<bool> commit(const Proposal& proposal) override {
    const Result<Rows> rows = wire_.run("SELECT ckptfs_commit_1($1, $2, $3, $4, $5, $6, $7, $8)",
                                        parameters_of(proposal));
    if (!rows.is(Errc::busy) && !rows) return Failure(rows.error());
    const bool unchanged = rows && rows->number(0, 0) != 0;
    if (std::exchange(locked_, std::nullopt)) TRY(wire_.run(unchanged ? "COMMIT" : "ROLLBACK"));
    return unchanged;
  }

  Status lock(const std::vector<std::string>& keys, bool everything) override {
    TRY(wire_.run("BEGIN"));
    locked_ = keys;
    TRY(wire_.run("SELECT ckptfs_lock_1($1, $2)", {key_array(keys), flag_parameter(everything)}));
    return {};
  }

  Status unlock() override {
    if (std::exchange(locked_, std::nullopt)) TRY(wire_.run("ROLLBACK"));
    return {};
  }

 private:
  std::vector<Parameter> parameters_of(const Proposal& proposal) const {
    std::set<std::string_view> keys;
    if (locked_) keys.insert(locked_->begin(), locked_->end());
    for (const auto& [key, value] : proposal.expected) keys.insert(key);
    for (const auto& [key, value] : proposal.writes) keys.insert(key);
    Array begins;
    Array ends;
    Array counts;
    for (const auto& [range, entries] : proposal.counts) {
      begins.add(range.begin);
      ends.add(range.end);
      counts.add_number(entries);
    }
    auto [read_keys, read_values] = columns_of(proposal.expected);
    auto [written_keys, written_values] = columns_of(proposal.writes);
    return {key_array(keys),         std::move(read_keys),     std::move(read_values),
            begins.of_bytes(),       ends.of_bytes(),          counts.of_numbers(),
            std::move(written_keys), std::move(written_values)};
  }

  Wire wire_;
  std::optional<std::vector<std::string>> locked_;
};

class Postgres final : public Database {
 public:
  explicit Postgres(PostgresAddress address) : address_(std::move(address)) {}

  Result<std::unique_ptr<Session>> connect() override {
    Wire wire = TRY(Wire::open(address_, closing_));
    TRY(wire.run_script(kSettings));
    return std::make_unique<PostgresSession>(std::move(wire));
  }

  void stop_waiting() override { closing_.cancel(); }

 private:
  const PostgresAddress address_;
  Cancellation closing_;
};

}  // namespace

std::unique_ptr<Database> postgres_database(const PostgresAddress& address) {
  return std::make_unique<Postgres>(address);
}

}  // namespace ckptfs::kv
