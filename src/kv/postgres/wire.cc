#include "wire.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "ckptfs/base/mutex.h"
#include "ckptfs/base/wire.h"

namespace ckptfs::kv::postgres {
namespace {

using namespace std::chrono_literals;

constexpr Oid kBool = 16;
constexpr Oid kBytea = 17;
constexpr Oid kInt8 = 20;
constexpr Oid kByteaArray = 1001;
constexpr Oid kInt8Array = 1016;
constexpr Oid kTimestampTz = 1184;

// For a server that is reachable but silent. TCP's own timeouts detect a partition sooner.
constexpr auto kLongestSilence = 120s;
constexpr auto kLongestSilenceOnClosing = 5s;

std::string int32(uint32_t value) { return WireWriter().fixed64(value).take().substr(4); }

std::string one_line(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  std::erase(text, '\t');
  text.resize(text.find_last_not_of(' ') + 1);
  return text;
}

}  // namespace

Parameter bytes_parameter(std::string_view value) { return {kBytea, std::string(value)}; }
Parameter number_parameter(uint64_t value) { return {kInt8, WireWriter().fixed64(value).take()}; }
Parameter flag_parameter(bool value) { return {kBool, std::string(1, value ? '\1' : '\0')}; }

Parameter time_parameter(std::string value) { return {kTimestampTz, std::move(value)}; }

void Array::add(const std::optional<std::string_view>& value) {
  ++count_;
  elements_ += int32(value ? static_cast<uint32_t>(value->size()) : UINT32_MAX);
  if (value) elements_ += *value;
}

Parameter Array::of_bytes() const { return finish(kByteaArray, kBytea); }
Parameter Array::of_numbers() const { return finish(kInt8Array, kInt8); }

// PostgreSQL's binary array header: one dimension, nulls allowed, lower bound 1.
Parameter Array::finish(Oid type, Oid element_type) const {
  return {type, int32(1) + int32(1) + int32(element_type) + int32(count_) + int32(1) + elements_};
}

std::string Rows::bytes(int row, int column) const {
  return {PQgetvalue(get(), row, column), static_cast<size_t>(PQgetlength(get(), row, column))};
}

uint64_t Rows::number(int row, int column) const {
  uint64_t value = 0;
  for (const char byte : bytes(row, column)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

Result<Wire> Wire::open(const PostgresAddress& address, const Cancellation& closing) {
  const std::string given = address.settings_on_this_machine();
  // The address is last so that it overrides these defaults. A standby would give stale reads.
  const std::array<std::pair<const char*, const char*>, 7> settings = {{
      {"fallback_application_name", "ckptfs"},
      {"target_session_attrs", "read-write"},
      {"connect_timeout", "5"},
      {"keepalives_idle", "5"},
      {"keepalives_interval", "1"},
      {"tcp_user_timeout", "10000"},
      {"dbname", given.c_str()},
  }};
  std::array<const char*, settings.size() + 1> keywords{};
  std::array<const char*, settings.size() + 1> values{};
  for (size_t i = 0; i < settings.size(); ++i) std::tie(keywords[i], values[i]) = settings[i];

  Wire wire(PQconnectdbParams(keywords.data(), values.data(), 1), address.name, closing);
  PGconn* const connection = wire.connection_.get();
  if (PQstatus(connection) != CONNECTION_OK) {
    const bool lacks_password = PQconnectionNeedsPassword(connection) != 0;
    if (!lacks_password && PQconnectionUsedPassword(connection) == 0) return wire.broken();
    // libpq gives no code that tells a wrong password from too many clients, so either may pass.
    return fail(lacks_password ? Errc::io : Errc::unavailable,
                "{} refuses: {}; the password comes from ~/.pgpass or PGPASSWORD", address.name,
                one_line(PQerrorMessage(connection)));
  }
  PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  if (PQsetnonblocking(connection, 1) != 0) return wire.broken();
  return wire;
}

Status Wire::send(const char* statement, const std::vector<Parameter>& parameters) {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const Parameter& parameter : parameters) {
    if (parameter.bytes.size() >= kGiB) return fail(Errc::io, "the transaction is too large");
    types.push_back(parameter.type);
    values.push_back(parameter.bytes.data());
    lengths.push_back(static_cast<int>(parameter.bytes.size()));
  }
  const std::vector<int> binary(parameters.size(), 1);
  if (PQsendQueryParams(connection_.get(), statement, static_cast<int>(types.size()), types.data(),
                        values.data(), lengths.data(), binary.data(), /*resultFormat=*/1) == 0) {
    return broken();
  }
  return {};
}

Result<Rows> Wire::run(const char* statement, const std::vector<Parameter>& parameters) {
  TRY(send(statement, parameters));
  return finish();
}

Result<std::vector<Rows>> Wire::run_all(const std::vector<Statement>& statements) {
  PGconn* const connection = connection_.get();
  if (PQenterPipelineMode(connection) == 0) return broken();
  for (const auto& [text, parameters] : statements) TRY(send(text, parameters));
  if (PQpipelineSync(connection) == 0) return broken();
  std::vector<Rows> results;
  Status outcome;
  while (results.size() < statements.size()) {
    Result<Rows> rows = finish();
    // Only after a deadlock or a serialization failure is the connection used again.
    if (!rows && !rows.is(Errc::busy)) return Failure(rows.error());
    if (!rows) outcome = Failure(rows.error());
    results.push_back(rows ? std::move(*rows) : Rows());
  }
  TRY(wait_for_result());
  if (PQresultStatus(Rows(PQgetResult(connection)).get()) != PGRES_PIPELINE_SYNC ||
      PQexitPipelineMode(connection) == 0) {
    return broken();
  }
  TRY(outcome);
  return results;
}

Status Wire::run_script(const char* statements) {
  if (PQsendQuery(connection_.get(), statements) == 0) return broken();
  TRY(finish());
  return {};
}

Result<Rows> Wire::finish() {
  Rows last;
  Status outcome;
  while (true) {
    TRY(wait_for_result());
    Rows next(PQgetResult(connection_.get()));
    if (next.get() == nullptr) break;
    if (outcome && PQresultStatus(next.get()) == PGRES_FATAL_ERROR)
      outcome = failure_of(next.get());
    last = std::move(next);
  }
  TRY(outcome);
  return last;
}

Status Wire::wait_for_result() {
  PGconn* const connection = connection_.get();
  for (const Deadline start = now();;) {
    const int unsent = PQflush(connection);
    if (unsent < 0) return broken();
    if (unsent == 0 && PQisBusy(connection) == 0) return {};
    if (now() > start + (closing_->is_cancelled() ? kLongestSilenceOnClosing : kLongestSilence)) {
      return fail(Errc::unavailable, "{} does not answer", name_);
    }
    pollfd socket{PQsocket(connection), static_cast<short>(unsent ? POLLIN | POLLOUT : POLLIN)};
    if (::poll(&socket, 1, 1000) > 0 && PQconsumeInput(connection) == 0) return broken();
  }
}

Failure Wire::failure_of(const PGresult* result) const {
  const char* const field = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (field == nullptr) return broken();
  const std::string_view state = field;
  const char* const message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const std::string cause = fmt::format("{}: {}", name_, message != nullptr ? message : field);
  if (state.starts_with("40")) return fail(Errc::busy, "{}", cause);
  // Transient classes: connection, transaction state, resources, lock timeout, operator action.
  for (const std::string_view passing : {"08", "25", "53", "55", "57"}) {
    if (state.starts_with(passing)) return fail(Errc::unavailable, "{}", cause);
  }
  const bool no_table = state == "42P01" || state == "42883";
  return fail(Errc::io, "{}{}", cause, no_table ? "; the database holds no ckptfs store" : "");
}

Failure Wire::broken() const {
  return fail(Errc::unavailable, "cannot reach {}: {}", name_,
              one_line(PQerrorMessage(connection_.get())));
}

}  // namespace ckptfs::kv::postgres
