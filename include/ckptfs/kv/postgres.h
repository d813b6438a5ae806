#pragma once

#include "ckptfs/kv/database.h"

namespace ckptfs::kv {

// Where a PostgreSQL database is. What it leaves open comes from libpq's environment and files.
struct PostgresAddress {
  std::string settings;  // As libpq's keywords and values.
  std::string without_secrets;
  std::string name;  // For people.
  bool has_host = false;

  // A postgres:// URL, or keywords and values. An error does not quote it.
  static Result<PostgresAddress> parse(const std::string& text);

  // The settings, with the local server's socket if nothing names another server.
  std::string settings_on_this_machine() const;
};

// The records are one table in the first schema of the search path. Makes no connection yet.
std::unique_ptr<Database> postgres_database(const PostgresAddress& address);

// Makes that table and its functions, unless they are there. Many may call it at once.
Status prepare_postgres(const PostgresAddress& address);

}  // namespace ckptfs::kv
