#include "ckptfs/base/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "ckptfs/base/descriptor.h"

namespace ckptfs {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size());
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

std::vector<char*> environment_of(const ChildSetup& setup) {
  const std::vector<std::string>& variables = setup.variables;
  std::vector<char*> all = pointers_to(variables);
  std::vector<char*> base =
      setup.environment ? pointers_to(*setup.environment) : std::vector<char*>();
  base.push_back(nullptr);
  for (char** own = setup.environment ? base.data() : environ; *own != nullptr; ++own) {
    const auto replaces = [&](std::string_view given) {
      return std::string_view(*own).starts_with(given.substr(0, given.find('=') + 1));
    };
    if (std::ranges::none_of(variables, replaces)) all.push_back(*own);
  }
  all.push_back(nullptr);
  return all;
}

}  // namespace

Result<pid_t> spawn(const std::vector<std::string>& command, const ChildSetup& setup) {
  const int count = static_cast<int>(setup.descriptors.size());
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  std::vector<Descriptor> copies;  // Above the child's numbers, so that none overwrites another.
  for (int number = 0; number < count; ++number) {
    if (setup.descriptors[number] == ChildSetup::kNothing) {
      ::posix_spawn_file_actions_addopen(&files, number, "/dev/null", O_RDWR, 0);
    } else {
      copies.emplace_back(::fcntl(setup.descriptors[number], F_DUPFD_CLOEXEC, count));
      ::posix_spawn_file_actions_adddup2(&files, copies.back().get(), number);
    }
  }
  for (const int fd : open_descriptors()) {
    if (fd >= count && std::ranges::count(setup.kept, fd) == 0)
      ::posix_spawn_file_actions_addclose(&files, fd);
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(
      &attributes, static_cast<short>((setup.keeps_signals_blocked ? 0 : POSIX_SPAWN_SETSIGMASK) |
                                      (setup.own_group ? POSIX_SPAWN_SETPGROUP : 0)));

  std::vector<char*> arguments = pointers_to(command);
  arguments.push_back(nullptr);
  pid_t child = 0;
  const std::string& program = setup.program.empty() ? command[0] : setup.program;
  const int problem = ::posix_spawnp(&child, program.c_str(), &files, &attributes, arguments.data(),
                                     environment_of(setup).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (problem != 0) return fail_errno(problem, "cannot run " + command[0]);
  return child;
}

int wait_for_child(pid_t child) {
  int status = -1;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

std::vector<pid_t> children_of(pid_t thread) {
  std::ifstream listed(fmt::format("/proc/{0}/task/{0}/children", thread));
  return {std::istream_iterator<pid_t>(listed), {}};
}

std::vector<pid_t> descendants_of(pid_t process) {
  std::vector<pid_t> found = {process};
  for (size_t i = 0; i < found.size(); ++i) {
    std::error_code gone;
    for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", found[i]), gone);
         thread != end(thread); thread.increment(gone))
      std::ranges::copy(children_of(std::stoi(thread->path().filename())),
                        std::back_inserter(found));
  }
  return {found.begin() + 1, found.end()};
}

Status run_quietly(const std::vector<std::string>& command) {
  const ChildSetup setup{
      .descriptors = {ChildSetup::kNothing, ChildSetup::kNothing, STDERR_FILENO}};
  if (wait_for_child(TRY(spawn(command, setup))) == 0) return {};
  return fail(Errc::io, "{} failed", command[0]);
}

}  // namespace ckptfs
