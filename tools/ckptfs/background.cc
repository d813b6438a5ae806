#include "background.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/child.h"
#include "ckptfs/base/descriptor.h"

namespace ckptfs::cli {
namespace {

constexpr std::string_view kReady{"\0", 1};

void send(const Descriptor& pipe, std::string_view message) {
  [[maybe_unused]] const ssize_t written = ::write(pipe.get(), message.data(), message.size());
}

[[noreturn]] void be_the_daemon(const Daemon& daemon, Descriptor pipe, int kept) {
  ::setsid();
  // Close other inherited descriptors: a pipe or a lock would stay held as long as the mount.
  for (const int fd : open_descriptors()) {
    if (fd > STDERR_FILENO && fd != pipe.get() && fd != kept) ::close(fd);
  }
  const Status outcome = daemon([&] {
    const Descriptor null(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), fd);
    send(Descriptor(std::move(pipe)), kReady);
  });
  if (!outcome && pipe) send(pipe, outcome.error().message);

  ::_exit(outcome ? 0 : 1);
}

}  // namespace

Result<pid_t> start_in_background(const Daemon& daemon, int kept) {
  // Fill closed standard descriptors, so that none is reused for a file of the store.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno(errno, "cannot make a pipe");
  const pid_t child = ::fork();
  if (child == 0) be_the_daemon(daemon, Descriptor(ends[1]), kept);
  const int error_number = errno;
  const Descriptor from_child(ends[0]);
  ::close(ends[1]);
  if (child < 0) return fail_errno(error_number, "cannot start the daemon");

  const std::string message = read_to_end(from_child, kMiB);
  if (message == kReady) return child;
  const int status = wait_for_child(child);
  if (!message.empty()) return fail(Errc::io, "{}", message);
  return fail(Errc::io, "the daemon ended before it had mounted: {}",
              WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : "it gave no reason");
}

}  // namespace ckptfs::cli
