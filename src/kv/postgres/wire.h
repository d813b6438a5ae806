#pragma once

#include <libpq-fe.h>

#include <atomic>

#include "ckptfs/base/cancellation.h"
#include "ckptfs/kv/postgres.h"

namespace ckptfs::kv::postgres {

// A statement's parameter, in PostgreSQL's binary form.
struct Parameter {
  Oid type = 0;
  std::string bytes;
};
Parameter bytes_parameter(std::string_view value);
Parameter number_parameter(uint64_t value);
Parameter flag_parameter(bool value);
Parameter time_parameter(std::string value);  // As a result gave it.

struct Statement {
  const char* text;
  std::vector<Parameter> parameters;
};

class Array {
 public:
  void add(const std::optional<std::string_view>& value);
  void add_number(uint64_t value) { add(number_parameter(value).bytes); }
  Parameter of_bytes() const;
  Parameter of_numbers() const;

 private:
  Parameter finish(Oid type, Oid element_type) const;

  uint32_t count_ = 0;
  std::string elements_;
};

class Rows {
 public:
  explicit Rows(PGresult* result = nullptr) : result_(result, &PQclear) {}

  int size() const { return PQntuples(result_.get()); }
  std::string bytes(int row, int column) const;
  uint64_t number(int row, int column) const;  // Also reads a boolean.
  PGresult* get() const { return result_.get(); }

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

// Runs statements, always with a timeout. Errc::busy means a deadlock or a serialization failure.
// Used by one thread at a time.
class Wire {
 public:
  // Once `closing` is cancelled, an answer has to come within seconds.
  static Result<Wire> open(const PostgresAddress& address, const Cancellation& closing);

  Result<Rows> run(const char* statement, const std::vector<Parameter>& parameters = {});
  // Sends them all at once, and returns the rows of each. The first failure ends them.
  Result<std::vector<Rows>> run_all(const std::vector<Statement>& statements);
  Status run_script(const char* statements);
  uint64_t server_process() const { return static_cast<uint32_t>(PQbackendPID(connection_.get())); }

 private:
  Wire(PGconn* connection, std::string name, const Cancellation& closing)
      : connection_(connection, &PQfinish), name_(std::move(name)), closing_(&closing) {}

  Status send(const char* statement, const std::vector<Parameter>& parameters);
  Result<Rows> finish();
  Status wait_for_result();
  Failure failure_of(const PGresult* result) const;
  Failure broken() const;

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
  std::string name_;
  const Cancellation* closing_;
};

}  // namespace ckptfs::kv::postgres
