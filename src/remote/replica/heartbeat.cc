#include "heartbeat.h"

#include <cmath>

namespace ckptfs::remote {
namespace {

constexpr std::chrono::seconds kLongestGoodbye{2};
// Listing costs as much as a dozen reads, and finds only a takeover that has since been trimmed.
constexpr double kThoroughCheckSeconds = 60;

Timestamp seconds_ago(double seconds) {
  const Timestamp now = wall_time();
  const auto time = std::chrono::seconds(now.seconds) + std::chrono::nanoseconds(now.nanoseconds) -
                    std::chrono::nanoseconds(std::llround(seconds * 1e9));
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  return {whole.count(), static_cast<uint32_t>((time - whole).count())};
}

}  // namespace

Heartbeat::Heartbeat(Outbox& outbox, Shipper& shipper, Connection& connection, Health& health,
                     std::chrono::milliseconds interval)
    : outbox_(outbox),
      shipper_(shipper),
      connection_(connection),
      health_(health),
      task_("heartbeat", interval, [this](Progress&) {
        task_.wake();
        (void)beat();  // Uploads report an outage, and the next beat is its own retry.
        return Status();
      }) {}

void Heartbeat::start(std::string host, std::string purpose, std::function<double()> lag) {
  beat_ = {.host = std::move(host), .purpose = std::move(purpose)};
  {
    Lock lock(mutex_);
    lag_ = std::move(lag);
    stage_ = Stage::beating;
  }
  task_.wake_in({});
  task_.start();
}

void Heartbeat::stop_asking_for_lag() {
  Lock lock(mutex_);
  lag_ = nullptr;
}

void Heartbeat::end() {
  Lock lock(mutex_);
  if (stage_ != Stage::beating) return;
  stage_ = Stage::ending;
  task_.wake_in({});
  const Deadline limit = after(kLongestGoodbye);
  while (stage_ == Stage::ending && changed_.wait_until(mutex_, limit)) {
  }
}

// A store that is fenced must leave the heartbeat to the new writer, even while it is idle.
Status Heartbeat::beat() {
  Stage stage{};
  {
    Lock lock(mutex_);
    stage = stage_;
  }
  if (stage == Stage::idle) return {};
  const bool thorough = seconds_between(last_thorough_check_, uptime()) > kThoroughCheckSeconds;
  Status outcome = health_.check();
  if (outcome) outcome = connection_.verify();
  if (outcome) outcome = shipper_.check_not_fenced(thorough);
  if (outcome && thorough) last_thorough_check_ = uptime();
  if (stage == Stage::ending) {
    if (outcome) outcome = connection_.bucket().remove(kHeartbeatName);
    Lock lock(mutex_);
    stage_ = Stage::idle;
    changed_.notify_all();
    return outcome;
  }
  TRY(outcome);
  TRY(advance_shipped_until());
  beat_.segment = outbox_.shipped().segment;
  beat_.time = wall_time();
  return write_beat(connection_.bucket(), beat_);
}

// Keeps to an older mark until it is shipped, or a steady writer's time would never advance.
Status Heartbeat::advance_shipped_until() {
  const auto pass_mark = [this] {
    if (unshipped_ && unshipped_->commit <= outbox_.shipped().commit)
      beat_.shipped_until = std::exchange(unshipped_, {})->time;
  };
  pass_mark();
  if (unshipped_) return {};
  Timestamp time;
  {
    Lock lock(mutex_);
    if (!lag_) return {};
    time = seconds_ago(lag_());
  }
  unshipped_ = {time, TRY(outbox_.last_commit())};
  pass_mark();
  return {};
}

}  // namespace ckptfs::remote
