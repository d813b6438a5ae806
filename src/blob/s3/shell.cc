#include "shell.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/mutex.h"

namespace ckptfs::blob {
namespace {

Result<pid_t> spawn(const std::string& command, const Descriptor& output) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  // The daemon blocks signals. A group of its own lets all that it starts be killed.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  const std::array<const char*, 4> arguments = {"/bin/sh", "-c", command.c_str(), nullptr};
  pid_t child = 0;
  const int problem = ::posix_spawn(&child, arguments[0], &files, &attributes,
                                    const_cast<char* const*>(arguments.data()), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (problem != 0) return fail_errno(problem, "cannot be started");
  return child;
}

}  // namespace

Result<std::string> output_of(const std::string& command, std::chrono::seconds timeout,
                              size_t max_size) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno(errno, "cannot be given a pipe");
  const Descriptor from_child(ends[0]);
  const pid_t child = TRY(spawn(command, Descriptor(ends[1])));

  std::string output;
  int status = 0;
  bool ended = false;
  pollfd waiting{from_child.get(), POLLIN};
  for (const Deadline deadline = after(timeout);
       after({}) < deadline && output.size() <= max_size;) {
    ended = ended || ::waitpid(child, &status, WNOHANG) != 0;
    if (::poll(&waiting, 1, ended ? 0 : 10) > 0) {
      std::array<char, 4096> part{};
      const ssize_t count = ::read(waiting.fd, part.data(), part.size());
      if (count > 0) output.append(part.data(), count);
      if (count == 0) waiting.fd = -1;
    } else if (ended) {
      if (status == 0) return output;
      return fail(Errc::io, "failed with status {}; run it by hand to see why",
                  WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
  }
  if (!ended) {
    ::kill(-child, SIGKILL);
    ::waitpid(child, &status, 0);
  }
  return fail(Errc::io, "printed too much, or took over {} s", timeout.count());
}

}  // namespace ckptfs::blob
