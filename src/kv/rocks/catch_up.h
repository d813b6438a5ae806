#pragma once

#include "database.h"

namespace ckptfs::kv {

// A file in the database's folder, which says that reads have found damage.
constexpr const char* kDamageMarker = "/DAMAGED";

// Applies the commits after `from` that the log has, and makes them durable. A power cut takes
// such commits from the database, whose own log is not synced.
inline Result<LogEnd> catch_up(RocksDatabase& database, Position from, const Backup& backup) {
  using Sync = RocksDatabase::Sync;
  Position at = from;
  const LogEnd end = TRY(backup.replay(from, [&](const Frame& frame) {
    const Position next{frame.number, frame.hash};
    return database.write(frame.writes, {{std::exchange(at, next), next}}, Sync::no);
  }));
  if (at == from) return end;
  TRY(backup.sync());
  TRY(database.write({}, {{at, at}}, Sync::yes));
  return end;
}

}  // namespace ckptfs::kv
