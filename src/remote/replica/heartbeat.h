#pragma once

#include "shipper.h"

namespace ckptfs::remote {

// Rewrites the bucket's heartbeat every few seconds, for as long as this is its writer.
// Thread-safe. Stop the connection before destroying it.
class Heartbeat {
 public:
  Heartbeat(Outbox& outbox, Shipper& shipper, Connection& connection, Health& health,
            std::chrono::milliseconds interval);

  // See Replica::start_heartbeat().
  void start(std::string host, std::string purpose, std::function<double()> lag);
  void stop_asking_for_lag();

  // Removes the heartbeat, so that `recover` need not watch it. Waits only briefly for the server.
  void end();

 private:
  struct Mark {
    Timestamp time;
    uint64_t commit = 0;  // The last that has a change from before that time.
  };

  Status beat();
  Status advance_shipped_until();

  Outbox& outbox_;
  Shipper& shipper_;
  Connection& connection_;
  Health& health_;
  Mutex mutex_;
  Condition changed_;
  std::function<double()> lag_ GUARDED_BY(mutex_);
  enum class Stage { idle, beating, ending } stage_ GUARDED_BY(mutex_) = Stage::idle;
  // Only the task uses these three.
  Beat beat_;
  std::optional<Mark> unshipped_;
  Timestamp last_thorough_check_ = uptime();
  BackgroundTask task_;
};

}  // namespace ckptfs::remote
