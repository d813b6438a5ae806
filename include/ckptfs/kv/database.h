#pragma once

#include <map>

#include "ckptfs/base/clock.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

// Keys with their values, or with none if they are absent.
using Values = std::map<std::string, std::optional<std::string>, std::less<>>;

// An optimistic transaction: the writes apply only if everything that was read is unchanged.
struct Proposal {
  struct Count {
    Range range;
    size_t entries = 0;
  };

  Values expected;
  std::vector<Count> counts;  // A proposal with counts commits exclusively.
  Values writes;
};

// A connection to a database that many machines share. Errc::unavailable means that it has broken,
// and leaves it unknown whether a commit took effect. It commits only to the server that it first
// reached. Used by one thread at a time.
class Session {
 public:
  virtual ~Session() = default;

  // Reads all the keys as of one moment.
  virtual Result<Values> get(const std::vector<std::string>& keys) = 0;
  virtual Result<std::vector<Row>> scan(const Range& range, size_t limit) = 0;
  virtual Result<Timestamp> now() = 0;

  // Durable if it returns true, and without effect if false.
  virtual Result<bool> commit(const Proposal& proposal) = 0;

  // Locks these keys, or all keys, against other writers until commit() or unlock(). The database
  // disconnects a session that holds locks for too long.
  virtual Status lock(const std::vector<std::string>& keys, bool everything) = 0;
  virtual Status unlock() = 0;
};

// Thread-safe.
class Database {
 public:
  virtual ~Database() = default;

  // Errc::unavailable if another attempt may work.
  virtual Result<std::unique_ptr<Session>> connect() = 0;

  // From now on, a session breaks rather than wait long for an answer.
  virtual void stop_waiting() = 0;
};

}  // namespace ckptfs::kv
