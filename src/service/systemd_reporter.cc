#include "systemd_reporter.h"

#include "ckptfs/base/child.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/base/units.h"
#include "ckptfs/volume/volume.h"

namespace ckptfs::service {
namespace {

// Longer than the daemon waits for a server that is away, so that it can give its own reason.
constexpr std::chrono::microseconds kMoreTime = std::chrono::minutes(3);
constexpr std::chrono::milliseconds kDrainStep{500};

}  // namespace

SystemdReporter::SystemdReporter(volume::Volume& volume, std::string mountpoint,
                                 std::chrono::microseconds watchdog_timeout, Notify notify)
    : volume_(volume),
      mountpoint_(std::move(mountpoint)),
      has_watchdog_(watchdog_timeout.count() > 0),
      notify_(std::move(notify)),
      watchdog_("watchdog",
                std::chrono::duration_cast<std::chrono::milliseconds>(watchdog_timeout / 4),
                [this](Progress&) { return feed_watchdog(); }),
      drain_("drain", kDrainStep, [this](Progress&) { return follow_drain(); }) {
  drain_.start();
}

void SystemdReporter::mounted() {
  notify_("READY=1\nSTATUS=Mounted on " + printable(mountpoint_));
  if (!has_watchdog_) return;
  watchdog_.wake();
  watchdog_.start();
}

void SystemdReporter::stopping() {
  if (stopping_.is_cancelled()) return;
  stopping_.cancel();
  notify_("STOPPING=1");
  drain_.wake_in({});
}

void SystemdReporter::waiting_for_writers(std::chrono::seconds longest) {
  notify_(fmt::format("EXTEND_TIMEOUT_USEC={}\nSTATUS=Waiting for the processes that write to it",
                      (kMoreTime + longest).count()));
}

Status SystemdReporter::feed_watchdog() {
  if (stopping_.is_cancelled()) return {};
  watchdog_.wake();
  // The kernel never caches statfs. Another process has to ask: a daemon that is killed while one
  // of its own threads waits for its answer can never exit.
  const Status answered = run_quietly({"stat", "--file-system", "--", mountpoint_});
  if (answered) {
    notify_("WATCHDOG=1");
  } else if (stopping_.sleep(kDrainStep)) {
    log::warning("the mount does not answer: {}", answered.error().message);
  }
  return {};
}

Status SystemdReporter::follow_drain() {
  drain_.wake();
  const volume::Report report = volume_.status();
  const store::Activity& activity = report.activity;
  const Left left{activity.buffered_bytes + activity.packing_bytes + report.backlog_bytes(),
                  report.queued_changes, activity.ingested_bytes};
  if (std::exchange(left_, left).value_or(left) == left) return {};
  notify_(fmt::format("EXTEND_TIMEOUT_USEC={}\nSTATUS=Draining: {} left", kMoreTime.count(),
                      format_size(left.bytes)));
  return {};
}

}  // namespace ckptfs::service
