#include "ckptfs/fs/processes.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <iterator>
#include <sstream>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/random.h"

namespace ckptfs::fs {
namespace {

// The same number on every architecture. Headers as old as glibc 2.28 lack it.
constexpr long kPidfdOpen = 434;

// Fields of /proc/PID/stat, counted from 1 as in proc(5).
constexpr int kParentField = 4;
constexpr int kFlagsField = 9;
constexpr int kStartField = 22;
constexpr int kExitCodeField = 52;
constexpr uint64_t kExiting = 0x4;
constexpr uint64_t kSignaled = 0x400;
constexpr uint64_t kSignalMask = 0x7f;

std::string read_proc(const std::string& path) {
  // Read more if needed: a long list of groups can precede the lines that matter.
  Result<std::string> text = read_small_file(system_disk(), path, 4 * kKiB);
  if (text && text->size() == 4 * kKiB) text = read_small_file(system_disk(), path, kMiB);
  return text.value_or("");
}

uint64_t number_at(std::string_view text, size_t position) {
  uint64_t number = 0;
  if (position < text.size()) std::from_chars(&text[position], text.data() + text.size(), number);
  return number;
}

// A line of /proc/N/status, after its label. Empty if there is none.
std::string status_field(std::string_view status, std::string_view name) {
  const std::string label = fmt::format("\n{}:\t", name);
  const size_t at = status.find(label);
  if (at == std::string_view::npos) return "";
  status.remove_prefix(at + label.size());
  return std::string(status.substr(0, status.find('\n')));
}

pid_t process_in(std::string_view status) {
  return static_cast<pid_t>(number_at(status_field(status, "Tgid"), 0));
}

uint64_t stat_field(std::string_view stat, int field) {
  size_t position = stat.rfind(')');  // The end of field 2, the name, which may hold anything.
  for (int at = 2; at < field && position != std::string_view::npos; ++at) {
    position = stat.find(' ', position + 1);
  }
  return position == std::string_view::npos ? 0 : number_at(stat, position + 1);
}

uint64_t fingerprint_of(pid_t process, std::string_view stat) {
  static const std::string boot = read_proc("/proc/sys/kernel/random/boot_id");
  return fast_hash(bytes_of(fmt::format("{} {} {}", boot, process, stat_field(stat, kStartField))));
}

Timestamp start_time_in(std::string_view stat) {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  const Timestamp now = wall_time();
  constexpr int64_t kSecond = 1000000000;
  const auto ticks = static_cast<int64_t>(stat_field(stat, kStartField));
  const int64_t start = (now.seconds - uptime.tv_sec) * kSecond + now.nanoseconds - uptime.tv_nsec +
                        ticks * (kSecond / ::sysconf(_SC_CLK_TCK));
  return {start / kSecond, static_cast<uint32_t>(start % kSecond)};
}

// PIDFD_GET_INFO with PIDFD_INFO_EXIT, which older headers lack.
std::optional<int> status_after_reaping(int pidfd) {
  constexpr uint64_t kExitInfo = 8;
  struct {
    uint64_t mask = kExitInfo;
    std::array<uint32_t, 13> ids{};
    int32_t status = 0;
  } info;
  if (::ioctl(pidfd, _IOWR(0xFF, 11, decltype(info)), &info) != 0) return std::nullopt;
  return (info.mask & kExitInfo) != 0 ? std::optional(info.status) : std::nullopt;
}

class SystemProcesses final : public Processes {
 public:
  pid_t process_of(pid_t thread) override {
    if (thread <= 0) return 0;
    // Signal 0 sends nothing. It finds the thread only if that leads its process.
    if (::syscall(SYS_tgkill, thread, thread, 0) == 0 || errno == EPERM) return thread;
    return process_in(read_proc(fmt::format("/proc/{}/status", thread)));
  }

  std::vector<gid_t> groups_of(pid_t thread) override {
    std::istringstream line(
        status_field(read_proc(fmt::format("/proc/{}/status", thread)), "Groups"));
    return {std::istream_iterator<gid_t>(line), {}};
  }

  Closer examine_closer(pid_t thread) override {
    if (thread <= 0) return {};
    const std::string status = read_proc(fmt::format("/proc/{}/status", thread));
    const pid_t process = process_in(status);
    // A thread that still has memory is alive; reading its stat could deadlock with an execve.
    if (status.find("\nVmSize:") != std::string::npos) return {process, false};

    const std::string stat = read_proc(fmt::format("/proc/{0}/task/{0}/stat", thread));
    if ((stat_field(stat, kFlagsField) & kExiting) == 0) return {process, false};
    // The exit code is hidden from those who may not trace the process. The flag is second best,
    // since it is also set in the other threads of a process that calls exit().
    std::array<char, 1> target{};
    const std::string root = fmt::format("/proc/{}/root", thread);
    const bool hidden = ::readlink(root.c_str(), target.data(), target.size()) < 0;
    const auto shows_a_signal = [&](std::string_view of) {
      return hidden ? (stat_field(of, kFlagsField) & kSignaled) != 0
                    : (stat_field(of, kExitCodeField) & kSignalMask) != 0;
    };
    // The last thread to go closes the files. If it was ending anyway, only the leader shows why.
    return {process, shows_a_signal(stat) ||
                         (thread != process &&
                          shows_a_signal(read_proc(fmt::format("/proc/{}/stat", process))))};
  }
};

}  // namespace

Processes& system_processes() {
  static SystemProcesses processes;
  return processes;
}

std::optional<Process> Process::open(pid_t id) {
  Process process;
  process.id_ = id;
  process.pidfd_ = Descriptor(static_cast<int>(::syscall(kPidfdOpen, id, 0)));
  if (!process.pidfd_) return std::nullopt;
  const std::string stat = read_proc(fmt::format("/proc/{}/stat", id));
  const size_t name = stat.find('(');
  if (name == std::string::npos) return std::nullopt;
  process.command_ = stat.substr(name + 1, stat.rfind(')') - name - 1);
  constexpr uint64_t kForkedWithoutExec = 0x40;
  if ((stat_field(stat, kFlagsField) & kForkedWithoutExec) != 0)
    process.forked_from_ = static_cast<pid_t>(stat_field(stat, kParentField));
  process.started_ = start_time_in(stat);
  process.fingerprint_ = fingerprint_of(id, stat);
  return process;
}

Result<Process> Process::stand_in() {
  Process process;
  process.id_ = ::getpid();
  process.pidfd_ = Descriptor(::eventfd(0, EFD_CLOEXEC));
  if (!process.pidfd_) return fail_errno(errno, "cannot make an eventfd");
  process.started_ = wall_time();
  process.fingerprint_ = random_number();
  return process;
}

void Process::end_stand_in(int wait_status) {
  given_status_ = wait_status;
  ::eventfd_write(pidfd_.get(), 1);
}

bool Process::has_ended() const {
  pollfd end{.fd = pidfd_.get(), .events = POLLIN};
  return ::poll(&end, 1, 0) > 0;
}

std::optional<int> Process::wait_status() const {
  if (given_status_) return given_status_;
  // A zombie's status is in /proc, but reads as 0 without permission to trace it.
  std::array<char, 1> target{};
  const std::string root = fmt::format("/proc/{}/root", id_);
  const bool hidden = ::readlink(root.c_str(), target.data(), target.size()) < 0 && errno == EACCES;
  const std::string stat = read_proc(fmt::format("/proc/{}/stat", id_));
  if (const std::optional<int> status = status_after_reaping(pidfd_.get())) return status;
  if (hidden || stat.empty() || fingerprint_of(id_, stat) != fingerprint_) return std::nullopt;
  const auto status = static_cast<int>(stat_field(stat, kExitCodeField));
  // The kernel also shows 0 while the parent is reaping the process.
  return status != 0 || stat.compare(stat.rfind(')'), 3, ") Z") == 0 ? std::optional(status)
                                                                     : std::nullopt;
}

// The kernel turns every fatal signal into a pending SIGKILL for each thread.
bool is_being_killed(pid_t thread) {
  const std::string mask =
      status_field(read_proc(fmt::format("/proc/{}/status", thread)), "SigPnd");
  uint64_t pending = 0;
  std::from_chars(mask.data(), mask.data() + mask.size(), pending, 16);
  return ((pending >> (SIGKILL - 1)) & 1) != 0;
}

}  // namespace ckptfs::fs
