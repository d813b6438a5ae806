#pragma once

#include "ckptfs/kv/database.h"

namespace ckptfs::kv {

// A PostgreSQL database's address. Missing settings come from libpq's environment and files.
struct PostgresAddress {
  std::string settings;  // As libpq's keywords and values.
  std::string without_secrets;
  std::string name;  // For messages.
  bool has_host = false;

  // Accepts a postgres:// URL, or keywords and values. Errors never quote `text`.
  static Result<PostgresAddress> parse(const std::string& text);

  // The settings, with the local server's socket if nothing names another server.
  std::string settings_on_this_machine() const;
};

// The records are one table in the first schema of the search path. Makes no connection yet.
std::unique_ptr<Database> postgres_database(const PostgresAddress& address);

// Creates the records table and its functions if missing. Safe to call concurrently.
Status prepare_postgres(const PostgresAddress& address);

}  // namespace ckptfs::kv
