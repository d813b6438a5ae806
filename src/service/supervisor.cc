#include "ckptfs/service/supervisor.h"

#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>
#include <filesystem>
#include <thread>

#include "bare_mountpoint.h"
#include "channel.h"
#include "ckptfs/base/child.h"
#include "ckptfs/base/handover.h"
#include "ckptfs/fuse/device.h"
#include "ckptfs/service/daemon.h"
#include "crash_count.h"
#include "signals.h"
#include "systemd.h"

namespace ckptfs::service {
namespace {

using Kind = Message::Kind;
using std::chrono::milliseconds;

// A crash this soon after the start may be due to a request that was repeated.
constexpr std::chrono::seconds kAtOnce{2};
constexpr milliseconds kAfterFailure{500};

// The path that this program was started by. Links stay in it, since an upgrade may change one.
std::string installed_program() {
  std::error_code ignored;
  const auto* const path =
      reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(*-int-to-ptr)
  return std::filesystem::absolute(path, ignored);
}

// What became of one daemon.
struct Life {
  std::optional<Deadline> opened_at;
  std::optional<Deadline> served_since;
  bool asked_for_restart = false;
  std::optional<std::string> reason_to_reopen;
  std::optional<Message> failure;
  int status = 0;

  bool was_killed() const { return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL; }
  std::string cause() const {
    if (failure) return failure->text;
    if (WIFSIGNALED(status))
      return fmt::format("it was ended by signal {} ({})", WTERMSIG(status),
                         ::strsignal(WTERMSIG(status)));
    return fmt::format("it exited with {}", WEXITSTATUS(status));
  }
};

// The channel closes when the daemon's last ordinary thread has ended. One that is sending a notice
// may be stuck until the next daemon answers.
int status_of(pid_t daemon) {
  int status = SIGKILL;
  const Deadline patience = after(std::chrono::seconds(1));
  while (::waitpid(daemon, &status, WNOHANG) == 0 && now() < patience)
    std::this_thread::sleep_for(milliseconds(1));
  return status;
}

class Supervisor {
 public:
  Supervisor(const Supervision& supervision, std::unique_ptr<fuse::KernelMount> mount)
      : supervision_(supervision),
        mount_(std::move(mount)),
        start_{.settings = supervision.settings,
               .program = installed_program(),
               .watchdog_microseconds = static_cast<uint64_t>(watchdog_timeout().count())} {}

  Status run() {
    if (!stops_ || !handover_ || !request_memory_ || !program_)
      return fail_errno(errno, "cannot set up the supervisor");
    if (supervision_.owner != 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGTERM);
      if (!is_owned())
        return fail(Errc::cancelled, "the process that asked for the mount has gone");
    }
    // Not the installed program, unless that is asked for: it may be half installed, or gone.
    for (Descriptor upgrade;;) {
      Life life = live(upgrade ? upgrade : program_);
      const bool upgrade_failed = upgrade && !life.served_since;
      if (upgrade && life.served_since) program_ = std::move(upgrade);
      upgrade = Descriptor();
      if (life.status == 0 && !life.asked_for_restart && !life.failure) return {};
      if (!start_.is_successor || is_unmounted_) return end_with(life);
      ++start_.restarts;
      const bool crashed_at_once = WIFSIGNALED(life.status) && !life.was_killed() &&
                                   life.opened_at && now() < *life.opened_at + kAtOnce;
      crashes_at_once_ = crashed_at_once ? crashes_at_once_ + 1 : 0;
      start_.fails_repeats = crashes_at_once_ >= 2;
      start_.last_end = life.cause();
      if (life.asked_for_restart) {
        start_.last_end.clear();
        upgrade = Descriptor(::open(start_.program.c_str(), O_PATH | O_CLOEXEC));
        if (!upgrade) start_.last_end = "the installed program has gone";
      } else if (life.reason_to_reopen) {
        start_.last_end = "it made way for a new one: " + *life.reason_to_reopen;
      } else if (upgrade_failed) {
        start_.last_end = "the installed program did not start: " + life.cause();
      } else if (!may_go_on_after(life)) {
        return fail(Errc::io, "gave up on the daemon, which keeps ending; the last time, {}",
                    life.cause());
      }
    }
  }

 private:
  Status end_with(const Life& life) {
    // The first daemon did not get as far as serving, or the last one failed to drain.
    mount_->unmount();
    if (bare_ && !is_unmounted_) bare_->leave_as_found();
    if (life.failure) return fail(Errc::io, "{}", life.cause());
    return fail(Errc::io, "the daemon ended before it had {}: {}",
                is_unmounted_ ? "drained" : "mounted", life.cause());
  }

  bool may_go_on_after(const Life& life) {
    const auto served = now() - life.served_since.value_or(now());
    if (life.was_killed() && !life.failure) return crashes_.note_kill(served);

    if (life.failure) std::this_thread::sleep_for(kAfterFailure);
    // Calls wait for a server that is away, as they would have in the daemon.
    if (life.failure && life.failure->number != 0 && !stopped_at_ && mount_->is_connected())
      return true;
    return crashes_.note_crash(now());
  }

  Life live(const Descriptor& program) {
    Life life;
    if (const Status watched = watch(program, life); !watched)
      life.failure = {Kind::failed, 0, watched.error().message};
    return life;
  }

  Status watch(const Descriptor& program, Life& life) {
    auto [channel, theirs] = TRY(Channel::make_pair());
    const ChildSetup setup{.descriptors = {ChildSetup::kNothing, ChildSetup::kNothing,
                                           STDERR_FILENO, theirs.descriptor(), program.get()},
                           .program = "/proc/self/fd/4",
                           .keeps_signals_blocked = true};
    const pid_t daemon =
        TRY(spawn({start_.program, std::string(kDaemonCommand), std::to_string(Handover::kVersion),
                   supervision_.mount.source, supervision_.mount.mountpoint},
                  setup));
    theirs = Channel();
    std::vector<int> given = {handover_.get(), request_memory_.get()};
    for (const Descriptor& lock : locks_) given.push_back(lock.get());
    channel.send(Kind::start, start_.encode(), 0, given);
    while (true) {
      std::array<pollfd, 2> events{{{channel.descriptor(), POLLIN}, {stops_.get(), POLLIN}}};
      ::poll(events.data(), events.size(), -1);
      if (const int signal = next_signal(stops_); signal != 0 && !is_owned()) {
        if (stopped_at_ && signal == SIGINT) stop_ = Kind::stop_now;
        note_stop();
        if (life.served_since) send_stop(channel);
      }
      if (events[0].revents == 0) continue;
      std::optional<Message> message = channel.receive();
      if (!message) break;
      hear(std::move(*message), channel, life);
    }
    life.status = status_of(daemon);
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {  // Those that were stuck.
    }
    return {};
  }

  void hear(Message message, const Channel& channel, Life& life) {
    switch (message.kind) {
      case Kind::opened:
        life.opened_at = now();
        if (locks_.empty()) locks_ = std::move(message.descriptors);
        if (const Status mounted = mount_once(); !mounted) {
          life.failure = {Kind::failed, 0, mounted.error().message};
          return channel.send(Kind::stop_now);
        }
        if (mount_->helper_channel() < 0)
          return channel.send(Kind::serve, "", 0, {mount_->descriptor()});
        return channel.send(Kind::serve, "", 0, {mount_->helper_channel(), mount_->descriptor()});
      case Kind::serving:
        life.served_since = now();
        if (!std::exchange(start_.is_successor, true)) supervision_.on_mounted();
        send_stop(channel);
        return;
      case Kind::systemd: return void(notify_systemd(message.text));
      case Kind::restart: life.asked_for_restart = true; return;
      case Kind::reopen: life.reason_to_reopen = std::move(message.text); return;
      case Kind::stop: return note_stop();
      case Kind::unmount:
        // After a signal a job may still be running; after an unmount, nothing is using the path.
        if (bare_ && !mount_->is_connected()) bare_->release();
        mount_->unmount();
        locks_.clear();
        is_unmounted_ = true;
        return;
      case Kind::failed:
        if (!life.failure) life.failure = std::move(message);
        return;
      default: return;
    }
  }

  bool is_owned() const { return supervision_.owner != 0 && ::getppid() == supervision_.owner; }

  void note_stop() { stopped_at_ = stopped_at_.value_or(now()); }

  // With the seconds that have passed, since a new daemon gets no new grace.
  void send_stop(const Channel& channel) const {
    if (!stopped_at_) return;
    const auto passed = std::chrono::floor<std::chrono::seconds>(now() - *stopped_at_);
    channel.send(stop_, "", static_cast<uint64_t>(passed.count()));
  }

  Status mount_once() {
    if (mount_->descriptor() >= 0) return {};
    bare_.emplace(supervision_.mount.mountpoint);
    TRY(mount_->mount());
    bare_->protect();
    return ::chdir("/") == 0 ? Status() : fail_errno(errno, "cannot change to /");
  }

  const Supervision& supervision_;
  const Descriptor stops_ = take_stop_signals();
  const Descriptor handover_{::memfd_create("ckptfs-handover", MFD_CLOEXEC)};
  const Descriptor request_memory_{::memfd_create("ckptfs-requests", MFD_CLOEXEC)};
  Descriptor program_{::open("/proc/self/exe", O_PATH | O_CLOEXEC)};
  std::vector<Descriptor> locks_;
  const std::unique_ptr<fuse::KernelMount> mount_;
  std::optional<BareMountpoint> bare_;
  Start start_;
  std::optional<Deadline> stopped_at_;
  Kind stop_ = Kind::stop;
  bool is_unmounted_ = false;
  CrashCount crashes_;
  int crashes_at_once_ = 0;
};

}  // namespace

Status supervise(const Supervision& supervision) {
  return Supervisor(supervision, TRY(fuse::KernelMount::prepare(supervision.mount))).run();
}

void release_mountpoint(const std::string& path) { BareMountpoint(path).release(); }

Status try_mounting(const std::string& mountpoint) {
  const auto mount = TRY(fuse::KernelMount::prepare({"trial", mountpoint}));
  // Some container images lack it. fusermount would mount, and then refuse to unmount.
  if (!fuse::may_mount_directly() && ::access("/etc/mtab", R_OK) != 0)
    return fail_errno(errno, "fusermount cannot read /etc/mtab");
  TRY(mount->mount());
  mount->unmount();
  return {};
}

}  // namespace ckptfs::service
