#pragma once

#include "kv/backup/backup.h"

namespace rocksdb {
class DB;
class Env;
class Snapshot;
}  // namespace rocksdb

namespace ckptfs::kv {

// A RocksDB database, and its position in the backup's log. Thread-safe.
class RocksDatabase final : public Reader {
 public:
  enum class Mode {
    create,
    strict,   // Refuses damage to RocksDB's own log, but for a short end.
    lenient,  // Drops that log from the first damage on.
  };
  enum class Sync { no, yes };
  struct Step {
    std::optional<Position> from;  // None to give the database its first position.
    Position to;
  };

  // Errc::corrupt if it is damaged or missing.
  static Result<std::unique_ptr<RocksDatabase>> open(Disk& disk, const std::string& directory,
                                                     Mode mode, uint64_t memory);
  ~RocksDatabase() override;

  Result<std::optional<std::string>> get(std::string_view key) override;
  Result<std::vector<Row>> scan(const Range& range, size_t limit) override;
  // The records as they are now. It must not outlive the database.
  std::unique_ptr<Reader> snapshot();

  Status write(const Writes& writes, std::optional<Step> step, Sync sync);
  // Each commit removes the position before its own, so several mean that commits between them are
  // lost. The oldest comes first. Empty if the database has never had one.
  Result<std::vector<Position>> positions();
  Status forget_positions();

  Status flush();
  void resume();    // After a full disk.
  Status verify();  // Reads every table.

 private:
  class Snapshot;

  RocksDatabase() = default;
  Result<std::optional<std::string>> get(std::string_view key, const rocksdb::Snapshot* snapshot);
  Result<std::vector<Row>> scan(const Range& range, size_t limit,
                                const rocksdb::Snapshot* snapshot);

  std::unique_ptr<rocksdb::Env> environment_;
  std::unique_ptr<rocksdb::DB> database_;
};

}  // namespace ckptfs::kv
