#include "ckptfs/service/supervisor.h"

#include "ckptfs/base/child.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/base/units.h"
#include "systemd.h"

namespace ckptfs::service {
namespace {

// Longer than the daemon waits for a server that is away, so that it can give its own reason.
constexpr std::chrono::microseconds kMoreTime = std::chrono::minutes(3);
constexpr std::chrono::milliseconds kDrainStep{500};

struct Left {
  uint64_t bytes = 0;
  uint64_t changes = 0;
  uint64_t bytes_done = 0;  // What is left may stand still while chunks pass through.

  bool operator==(const Left&) const = default;
};

Left left_in(fs::Volume& volume) {
  const store::Activity activity = volume.store().activity();
  const remote::Replica* const replica = volume.replica();
  return {activity.buffered_bytes + activity.packing_bytes +
              (replica != nullptr ? replica->state().backlog_bytes : 0),
          volume.queued_changes(), activity.ingested_bytes};
}

}  // namespace

Supervisor::Supervisor(fs::Volume& volume, std::string mountpoint)
    : volume_(volume), mountpoint_(std::move(mountpoint)) {}

Supervisor::~Supervisor() {
  std::thread drain_follower;
  {
    Lock lock(mutex_);
    stopping_ = ended_ = true;
    drain_follower = std::move(drain_follower_);
    changed_.notify_all();
  }
  if (watchdog_.joinable()) watchdog_.join();
  if (drain_follower.joinable()) drain_follower.join();
}

void Supervisor::mounted() {
  notify_systemd("READY=1\nSTATUS=Mounted on " + printable(mountpoint_));
  const std::chrono::microseconds timeout = watchdog_timeout();
  if (timeout.count() == 0) return;
  watchdog_ = start_thread("ckptfs-watchdog", [=, this] { feed_watchdog(timeout / 4); });
}

void Supervisor::stopping() {
  Lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  changed_.notify_all();
  if (!notify_systemd("STOPPING=1")) return;
  drain_follower_ = start_thread("ckptfs-drain", [this] { follow_drain(); });
}

// Returns whether it ran its length.
bool Supervisor::pause(Deadline until, const bool& ends_it) {
  Lock lock(mutex_);
  while (!ends_it && changed_.wait_until(mutex_, until)) {
  }
  return !ends_it;
}

void Supervisor::feed_watchdog(std::chrono::microseconds interval) {
  while (pause(now() + interval, stopping_)) {
    // The kernel never caches statfs. Another process has to ask: a daemon that is killed while
    // one of its own threads waits for its answer can never exit.
    const Status answered = run_quietly({"stat", "--file-system", "--", mountpoint_});
    if (answered) {
      notify_systemd("WATCHDOG=1");
    } else if (pause(after(kDrainStep), stopping_)) {
      log::warning("the mount does not answer: {}", answered.error().message);
    }
  }
}

void Supervisor::follow_drain() {
  for (Left before = left_in(volume_); pause(after(kDrainStep), ended_);) {
    const Left now = left_in(volume_);
    if (now == std::exchange(before, now)) continue;
    notify_systemd(fmt::format("EXTEND_TIMEOUT_USEC={}\nSTATUS=Draining: {} left",
                               kMoreTime.count(), format_size(now.bytes)));
  }
}

}  // namespace ckptfs::service
