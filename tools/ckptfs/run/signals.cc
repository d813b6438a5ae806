#include "signals.h"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

namespace ckptfs::cli {
namespace {

std::atomic<Phase> current_phase = Phase::preparing;
std::atomic<int> interruptions = 0;
std::array<int, 2> queue = {-1, -1};

void say(std::string_view line) {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

void on_signal(int number, siginfo_t* info, void* /*context*/) {
  if (number == SIGPIPE) return;  // A reader of the job's output has gone, which stops no upload.
  const int error_number = errno;
  if (current_phase == Phase::running) {
    const Signal signal{number, info->si_code == SI_KERNEL && number != SIGHUP};
    [[maybe_unused]] const ssize_t written = ::write(queue[1], &signal, sizeof signal);
  } else if (current_phase == Phase::preparing && number != SIGCHLD) {
    ::_exit(128 + number);
  } else if (number == SIGINT) {
    if (++interruptions > 1) {
      say("\nckptfs: the last save may not be safe until the same command is run here again\n");
      ::_exit(kNotSafe);
    }
    say("\nckptfs: still making the last save safe; Ctrl-C again gives up\n");
  }
  errno = error_number;
}

}  // namespace

Status enter_phase(Phase phase) {
  if (queue[0] < 0 && ::pipe2(queue.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return fail_errno(errno, "cannot make a pipe");
  static const std::vector<int> caught = [] {
    std::vector<int> numbers = {SIGCHLD};
    std::vector<int> wanted = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                               SIGUSR2, SIGALRM, SIGXCPU, SIGPIPE};
    for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) wanted.push_back(number);
    for (const int number : wanted) {
      struct sigaction action{};
      ::sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN) numbers.push_back(number);
    }
    return numbers;
  }();
  current_phase = phase;
  // Each time, since a library may have set one to be ignored, which the job would inherit.
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP;
  for (const int number : caught) ::sigaction(number, &action, nullptr);
  return {};
}

std::optional<Signal> next_signal(int milliseconds) {
  pollfd ready{.fd = queue[0], .events = POLLIN};
  ::poll(&ready, 1, milliseconds);
  Signal signal;
  if (::read(queue[0], &signal, sizeof signal) != sizeof signal) return std::nullopt;
  return signal;
}

}  // namespace ckptfs::cli
