#include "shell.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "ckptfs/base/child.h"
#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/mutex.h"

namespace ckptfs::blob {

Result<std::string> output_of(const std::string& command, std::chrono::seconds timeout,
                              size_t max_size) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno(errno, "cannot be given a pipe");
  const Descriptor from_child(ends[0]);
  const pid_t child = TRY(
      spawn({"/bin/sh", "-c", command},
            {.descriptors = {ChildSetup::kNothing, Descriptor(ends[1]).get(), ChildSetup::kNothing},
             .own_group = true}));

  std::string output;
  int status = 0;
  bool ended = false;
  pollfd waiting{from_child.get(), POLLIN};
  for (const Deadline deadline = after(timeout); now() < deadline && output.size() <= max_size;) {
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
    wait_for_child(child);
  }
  return fail(Errc::io, "printed too much, or took over {} s", timeout.count());
}

}  // namespace ckptfs::blob
