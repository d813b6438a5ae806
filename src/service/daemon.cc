#include "ckptfs/service/daemon.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "channel.h"
#include "ckptfs/base/background_task.h"
#include "ckptfs/base/child.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fuse/server.h"
#include "ckptfs/service/metrics.h"
#include "ckptfs/volume/volume.h"
#include "lifeline.h"
#include "signals.h"
#include "systemd_reporter.h"

namespace ckptfs::service {
namespace {

using Kind = Message::Kind;

constexpr std::chrono::seconds kLongestWaitForCommands{10};
constexpr int kGracePollMilliseconds = 50;
constexpr std::chrono::milliseconds kWatchInterval{500};

void report(const Channel& channel, const Error& error) {
  channel.send(Kind::failed, error.message, error.code == Errc::unavailable ? 1 : 0);
}

class Daemon final : public admin::Daemon {
 public:
  Daemon(const Channel& channel, const Descriptor& stops, Start start, DaemonSettings settings)
      : channel_(channel),
        stops_(stops),
        start_(std::move(start)),
        settings_(std::move(settings)) {}

  // `given` are the descriptors that came with the start.
  Status run(std::vector<Descriptor>& given) {
    const auto handover = TRY(Handover::open(given.at(0).get(), start_.is_successor));
    settings_.session.request_memory = given.at(1).get();
    settings_.session.fails_repeats = start_.fails_repeats;
    const auto session = TRY(fuse::Session::create(settings_.session, *handover));
    volume::Config config = settings_.volume;
    config.handover = handover.get();
    for (size_t i = 2; i < given.size(); ++i) config.inherited_locks.push_back(given[i].release());
    config.on_resume = std::bind_front(&fuse::Session::reopen_files, session.get());
    config.on_failure = std::bind_front(&Daemon::leave_if_successor, this);
    auto volume = TRY(volume::Volume::open(config));
    const Status served = serve(*volume, *session);
    TRY(volume::Volume::close(std::move(volume)));
    TRY(served);
    if (has_served_) log::info("unmounted; everything is durable");
    return {};
  }

  void add_to_status(admin::Json& status) override {
    status["version"] = settings_.version;
    status["supervisor_pid"] = ::getppid();
    status["restarts"] = start_.restarts;
    status["last_crash"] =
        start_.last_end.empty() ? admin::Json() : admin::Json(as_utf8(start_.last_end));
  }

  Status restart() override {
    if (!run_quietly(
            {start_.program, std::string(kDaemonCommand), std::to_string(Handover::kVersion)})) {
      return fail(
          Errc::unsupported,
          "{} does not run, or cannot take over from this version; unmount, and mount again",
          start_.program);
    }
    wants_restart_ = true;
    ::eventfd_write(wake_.get(), 1);
    return {};
  }

 private:
  // Closing files and leaving the store would take from the next daemon what it needs to try again.
  void leave_if_successor(const Error& error) const {
    if (!start_.is_successor) return;
    log::error("cannot take over: {}", error.message);
    report(channel_, error);
    ::_exit(1);
  }

  // Returns when the mount is gone and the volume has drained.
  Status serve(volume::Volume& volume, fuse::Session& session) {
    const std::string& mountpoint = settings_.session.mount.mountpoint;
    SystemdReporter systemd(
        volume, mountpoint, std::chrono::microseconds(start_.watchdog_microseconds),
        [this](std::string_view state) { channel_.send(Kind::systemd, state); });
    fuse::Server server(volume, settings_.session.mount.read_only, this);
    std::unique_ptr<MetricsServer> metrics;
    BackgroundTask watch("watch", kWatchInterval, [&](Progress&) {
      watch.wake();
      return reopen_if_it_helps(volume);
    });
    Status served = start_serving(volume, session, server, metrics);
    if (!served) leave_if_successor(served.error());
    if (has_served_) {
      lifeline_.set_notices(&volume.filesystem().cache_notices());
      systemd.mounted();
      watch.wake();
      watch.start();
      wait(session, systemd);
      if (wants_restart_ && !has_ended_) hand_over(volume, session, server);
    }
    volume.begin_closing();
    systemd.stopping();
    session.stop();
    lifeline_.set_notices(nullptr);
    if (has_served_) channel_.send(Kind::unmount);
    volume.drain();
    Lock lock(mutex_);
    return served ? end_ : served;
  }

  Status start_serving(volume::Volume& volume, fuse::Session& session, fuse::Server& server,
                       std::unique_ptr<MetricsServer>& metrics) {
    const std::string& mountpoint = settings_.session.mount.mountpoint;
    if (::chdir("/") != 0) return fail_errno(errno, "cannot change to /");
    if (!settings_.metrics.empty())
      metrics = TRY(MetricsServer::start(volume, mountpoint, settings_.metrics));
    channel_.send(Kind::opened, "", 0, volume.folder().locks());
    std::optional<Message> answer = channel_.receive();
    if (!answer || answer->descriptors.empty()) return {};  // The supervisor says why.
    held_ = std::move(answer->descriptors);
    // To /dev/null, and before any notice: its thread keeps a copy of the descriptors.
    if (settings_.is_detached) ::dup2(STDOUT_FILENO, STDERR_FILENO);
    TRY(session.start(volume, server, std::move(held_.back()), [this](Status end) {
      Lock lock(mutex_);
      if (!has_ended_.exchange(true)) end_ = std::move(end);
      ::eventfd_write(wake_.get(), 1);
    }));
    if (!start_.is_successor) {
      log::info("mounted {} on {}, with a buffer of {}", volume.folder().path(), mountpoint,
                format_size(volume.store().activity().buffer_size));
    } else if (start_.last_end.empty()) {
      log::info("restarted as version {}", settings_.version);
    } else {
      log::warning("took over from the last daemon: {}", start_.last_end);
    }
    channel_.send(Kind::serving);
    has_served_ = true;
    return {};
  }

  // Returns when it is time to stop or to hand over.
  void wait(fuse::Session& session, SystemdReporter& systemd) {
    for (std::optional<Deadline> grace_ends; !has_ended_ && !wants_restart_;) {
      std::array<pollfd, 3> events{
          {{channel_.descriptor(), POLLIN}, {stops_.get(), POLLIN}, {wake_.get(), POLLIN}}};
      ::poll(events.data(), events.size(), grace_ends ? kGracePollMilliseconds : -1);
      const bool is_signalled = next_signal(stops_) != 0 && !settings_.is_owned;
      if (is_signalled) channel_.send(Kind::stop);
      const std::optional<Message> message =
          events[0].revents != 0 ? channel_.receive() : std::nullopt;
      if (events[0].revents != 0 && !message) ::pause();  // The lifeline ends the process.
      if (message && message->kind == Kind::stop_now) return;
      if (!is_signalled && !message && !grace_ends) continue;
      const std::vector<pid_t> writers = session.living_writers(grace_ends ? 1 : 8);
      const auto left = settings_.grace - std::chrono::seconds(message ? message->number : 0);
      if (writers.empty() || now() >= grace_ends.value_or(after(left))) return;
      if (grace_ends) continue;
      grace_ends = after(left);
      systemd.waiting_for_writers(left);
      log::info(
          "told to stop; serving for up to {} s more, while processes that have written live ({}); "
          "ckptfs umount or a second Ctrl-C ends that",
          left.count(), fmt::join(writers, ", "));
    }
  }

  // A new daemon knows nothing that has gone stale, and has no failure latched.
  Status reopen_if_it_helps(volume::Volume& volume) {
    std::optional<std::string> reason = volume.reason_to_reopen();
    if (!reason) return {};
    Lock lock(mutex_);
    reason_to_reopen_ = std::move(reason);
    wants_restart_ = true;
    ::eventfd_write(wake_.get(), 1);
    return {};
  }

  // A restart is a death at a good moment, so that there is only one way to take over.
  [[noreturn]] void hand_over(volume::Volume& volume, fuse::Session& session,
                              fuse::Server& server) {
    server.close(after(kLongestWaitForCommands));
    session.pause();
    if (const Status kept = volume.live().prepare_handover(); !kept)
      log::error("not all open files are handed over: {}", kept.error().message);
    Lock lock(mutex_);
    channel_.send(reason_to_reopen_ ? Kind::reopen : Kind::restart, reason_to_reopen_.value_or(""));
    ::_exit(reason_to_reopen_ ? 1 : 0);
  }

  const Channel& channel_;
  const Descriptor& stops_;
  Lifeline& lifeline_ = Lifeline::start(channel_);
  const Start start_;
  DaemonSettings settings_;
  const Descriptor wake_{::eventfd(0, EFD_CLOEXEC)};
  std::atomic<bool> wants_restart_ = false;
  std::atomic<bool> has_ended_ = false;
  bool has_served_ = false;
  std::vector<Descriptor> held_;
  Mutex mutex_;
  Status end_ GUARDED_BY(mutex_);
  std::optional<std::string> reason_to_reopen_ GUARDED_BY(mutex_);
};

// Each watched process and each file of the spool takes one.
void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max<rlim_t>(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run_daemon(const std::vector<std::string>& arguments, const ReadSettings& read_settings) {
  if (arguments.empty() || arguments.front() != std::to_string(Handover::kVersion)) return 1;
  if (arguments.size() == 1) return 0;

  ::prctl(PR_SET_NAME, "ckptfs");
  ::close(kChannelDescriptor + 1);  // The program itself.
  ::fcntl(kChannelDescriptor, F_SETFD, FD_CLOEXEC);
  raise_descriptor_limit();
  const Descriptor stops = take_stop_signals();
  const Channel channel{Descriptor(kChannelDescriptor)};
  std::optional<Message> first = channel.receive();
  if (!first || first->kind != Kind::start) return 1;
  const Status outcome = catching([&]() -> Status {
    Start start = TRY(Start::decode(first->text));
    DaemonSettings settings = TRY(read_settings(start.settings));
    return Daemon(channel, stops, std::move(start), std::move(settings)).run(first->descriptors);
  });
  if (!outcome) report(channel, outcome.error());
  return outcome ? 0 : 1;
}

}  // namespace ckptfs::service
