#include "user_command.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "ckptfs/base/child.h"

namespace ckptfs::cli {
namespace {

std::string without_trailing_space(const std::string& line) {
  return line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
}

// Not those that are ignored, as under nohup.
sigset_t signals_to_wait_for() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) ::sigaddset(&signals, number);
  }
  return signals;
}

}  // namespace

Status validate_user_command(const std::string& line) {
  const std::string text = without_trailing_space(line);
  if (text.empty()) return fail(Errc::invalid, "it must not be empty");
  const bool is_escaped = text.size() > 1 && text[text.size() - 2] == '\\';
  if (std::string_view(";&|<>").find(text.back()) == std::string_view::npos || is_escaped)
    return {};
  return fail(Errc::invalid, "it must not end in '{}', since the path is added as an argument",
              text.back());
}

Result<int> run_user_command(const std::string& line, const std::string& argument,
                             std::vector<std::string> variables, std::chrono::milliseconds interval,
                             const std::function<void()>& meanwhile) {
  (void)std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the exit status would be lost.
  const sigset_t signals = signals_to_wait_for();
  sigset_t before;
  ::pthread_sigmask(SIG_BLOCK, &signals, &before);
  const Result<pid_t> child =
      spawn({"/bin/sh", "-c", without_trailing_space(line) + " \"$@\"", "sh", argument},
            {{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, std::move(variables)});
  const timespec pause{interval.count() / 1000, interval.count() % 1000 * 1000000};
  int status = 0;
  int ending = 0;
  std::set<pid_t> running;
  if (child) running.insert(*child);
  const auto has_ended = [&](pid_t process) {
    if (process == *child) return ::waitpid(process, &status, WNOHANG) != 0;
    return !running.contains(*child) && ::waitpid(process, nullptr, WNOHANG) != 0;
  };
  while (true) {
    for (const pid_t process : std::vector(running.begin(), running.end())) {
      if (has_ended(process)) running.erase(process);
    }
    if (running.empty()) break;
    siginfo_t received{};
    const int number = ::sigtimedwait(&signals, &received, &pause);
    if (number < 0) meanwhile();
    if (number < 0 || number == SIGCHLD) continue;
    ending = number;
    // A shell dies of a signal without passing it on, so adopt the programs that it is running.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    const std::vector<pid_t> programs = children_of(*child);
    running.insert(programs.begin(), programs.end());
    // A terminal has sent its signal to all of them.
    if (received.si_code == SI_KERNEL) continue;
    for (const pid_t process : running) ::kill(process, number);
  }
  if (ending != 0) (void)std::raise(ending);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  TRY(child);
  return status;
}

std::string describe_wait_status(int status) {
  return WIFEXITED(status) ? fmt::format("exited with {}", WEXITSTATUS(status))
                           : fmt::format("was killed by signal {}", WTERMSIG(status));
}

}  // namespace ckptfs::cli
