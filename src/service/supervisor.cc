#include "ckptfs/service/supervisor.h"

#include "ckptfs/base/child.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/base/units.h"
#include "ckptfs/volume/volume.h"
#include "systemd.h"

namespace ckptfs::service {
namespace {

// Longer than the daemon waits for a server that is away, so that it can give its own reason.
constexpr std::chrono::microseconds kMoreTime = std::chrono::minutes(3);
constexpr std::chrono::milliseconds kDrainStep{500};

}  // namespace

Supervisor::Supervisor(volume::Volume& volume, std::string mountpoint)
    : volume_(volume),
      mountpoint_(std::move(mountpoint)),
      watchdog_("watchdog",
                std::chrono::duration_cast<std::chrono::milliseconds>(watchdog_timeout() / 4),
                [this](Progress&) { return feed_watchdog(); }),
      drain_("drain", kDrainStep, [this](Progress&) { return follow_drain(); }) {
  drain_.start();
}

void Supervisor::mounted() {
  notify_systemd("READY=1\nSTATUS=Mounted on " + printable(mountpoint_));
  if (watchdog_timeout().count() == 0) return;
  watchdog_.wake();
  watchdog_.start();
}

void Supervisor::stopping() {
  if (stopping_.is_cancelled()) return;
  stopping_.cancel();
  if (notify_systemd("STOPPING=1")) drain_.wake_in({});
}

Status Supervisor::feed_watchdog() {
  if (stopping_.is_cancelled()) return {};
  watchdog_.wake();
  // The kernel never caches statfs. Another process has to ask: a daemon that is killed while one
  // of its own threads waits for its answer can never exit.
  const Status answered = run_quietly({"stat", "--file-system", "--", mountpoint_});
  if (answered) {
    notify_systemd("WATCHDOG=1");
  } else if (stopping_.sleep(kDrainStep)) {
    log::warning("the mount does not answer: {}", answered.error().message);
  }
  return {};
}

Status Supervisor::follow_drain() {
  drain_.wake();
  const volume::Report report = volume_.status();
  const store::Activity& activity = report.activity;
  const Left left{activity.buffered_bytes + activity.packing_bytes + report.backlog_bytes(),
                  report.queued_changes, activity.ingested_bytes};
  if (std::exchange(left_, left).value_or(left) == left) return {};
  notify_systemd(fmt::format("EXTEND_TIMEOUT_USEC={}\nSTATUS=Draining: {} left", kMoreTime.count(),
                             format_size(left.bytes)));
  return {};
}

}  // namespace ckptfs::service
