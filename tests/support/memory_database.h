#pragma once

#include <atomic>
#include <random>

#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/database.h"

namespace ckptfs::test {

// What several MemoryDatabases are ways to.
struct MemoryServer {
  Mutex mutex;
  std::map<std::string, std::string> records GUARDED_BY(mutex);
  std::vector<kv::Proposal> late GUARDED_BY(mutex);  // Still on their way.
  std::mt19937 random GUARDED_BY(mutex){1};
  // One commit in four meets a conflict, or loses its answer, is lost, or arrives late.
  std::atomic<bool> misbehaves = true;
};

// One mount's way to the server. Its locks keep nobody out.
class MemoryDatabase final : public kv::Database {
 public:
  using Cable = std::shared_ptr<std::atomic<bool>>;  // True while it is cut.

  explicit MemoryDatabase(std::shared_ptr<MemoryServer> server,
                          Cable cable = std::make_shared<std::atomic<bool>>())
      : server_(std::move(server)), cable_(std::move(cable)) {}

  Result<std::unique_ptr<kv::Session>> connect() override;
  void stop_waiting() override {}

 private:
  const std::shared_ptr<MemoryServer> server_;
  const Cable cable_;
};

// Ways to one empty database: the PostgreSQL that CKPTFS_TEST_POSTGRES names if CKPTFS_TEST_ENGINE
// is "postgres", and else one in memory.
using OpenDatabase = std::function<std::unique_ptr<kv::Database>()>;
OpenDatabase empty_database();

// Whether CKPTFS_TEST_ENGINE asks for a shared store.
bool tests_a_shared_engine();

}  // namespace ckptfs::test
