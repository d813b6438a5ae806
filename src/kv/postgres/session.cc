#include <set>

#include "wire.h"

namespace ckptfs::kv {
namespace {

using namespace postgres;

// Behind a pooler the next transaction has another server process, so settings are made in each.
// A disconnected mount must soon lose its locks. The table is only read by key, so a sequential
// scan that a function planned while it was small must not stay in use.
constexpr const char* kBegin = "BEGIN ISOLATION LEVEL READ COMMITTED";
constexpr const char* kSettings = R"(
SELECT set_config('idle_in_transaction_session_timeout', '5s', true),
  set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
  CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
    THEN set_config('synchronous_commit', 'on', true) END
)";
// These free a dead machine's connections. They are made only if the server process is this
// connection's own: a pooler gives its clients other process ids.
constexpr const char* kKeepAlive = R"(
SELECT set_config('tcp_keepalives_idle', '5', false), set_config('tcp_keepalives_interval', '1', false),
  set_config('tcp_user_timeout', '10000', false)
WHERE pg_backend_pid() = $1
)";
// A pooler can keep a connection open while its server is replaced.
constexpr const char* kCommit = R"(
SELECT ckptfs_commit_1($1, $2, $3, $4, $5, $6, $7, $8) WHERE pg_postmaster_start_time() = $9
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
  PostgresSession(Wire wire, Parameter server_start)
      : wire_(std::move(wire)), server_start_(std::move(server_start)) {}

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
    std::vector<Statement> statements;
    if (!locked_) statements = {{kBegin}, {kSettings}};
    statements.push_back({kCommit, parameters_of(proposal)});
    statements.push_back({"COMMIT"});
    locked_.reset();
    const Result<std::vector<Rows>> results = wire_.run_all(statements);
    if (results.is(Errc::busy)) {
      TRY(wire_.run("ROLLBACK"));
      return false;
    }
    if (!results) return Failure(results.error());
    const Rows& unchanged = results->at(statements.size() - 2);
    if (unchanged.size() == 0)
      return fail(Errc::unavailable, "the database's server has been replaced");
    return unchanged.number(0, 0) != 0;
  }

  Status lock(const std::vector<std::string>& keys, bool everything) override {
    locked_ = keys;
    TRY(wire_.run_all(
        {{kBegin},
         {kSettings},
         {"SELECT ckptfs_lock_1($1, $2)", {key_array(keys), flag_parameter(everything)}}}));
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
    return {key_array(keys),         std::move(read_keys),      std::move(read_values),
            begins.of_bytes(),       ends.of_bytes(),           counts.of_numbers(),
            std::move(written_keys), std::move(written_values), server_start_};
  }

  Wire wire_;
  const Parameter server_start_;
  std::optional<std::vector<std::string>> locked_;
};

class Postgres final : public Database {
 public:
  explicit Postgres(PostgresAddress address) : address_(std::move(address)) {}

  Result<std::unique_ptr<Session>> connect() override {
    Wire wire = TRY(Wire::open(address_, closing_));
    const std::vector<Rows> rows =
        TRY(wire.run_all({{kKeepAlive, {number_parameter(wire.server_process())}},
                          {"SELECT pg_postmaster_start_time()"}}));
    return std::make_unique<PostgresSession>(std::move(wire),
                                             time_parameter(rows.back().bytes(0, 0)));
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
