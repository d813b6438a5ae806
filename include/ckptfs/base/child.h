#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/result.h"

// Running other programs. Thread-safe.
namespace ckptfs {

struct ChildSetup {
  static constexpr int kNothing = -1;  // /dev/null.

  std::vector<int> descriptors;        // These become the child's 0, 1, 2 and so on.
  std::vector<std::string> variables;  // NAME=VALUE; overrides this process's environment.
  bool own_group = false;              // So its descendants can be killed with it.
  std::string program;                 // In place of the command's first word.
  bool keeps_signals_blocked = false;
  std::vector<int> kept;  // Further descriptors that it inherits, under their own numbers.
  std::optional<std::vector<std::string>> environment;  // In place of this process's.
};

// Starts a program from PATH. It inherits no other descriptor.
Result<pid_t> spawn(const std::vector<std::string>& command, const ChildSetup& setup);

// Returns the wait status.
int wait_for_child(pid_t child);

// Those that this thread has started or adopted. A process's id names its main thread.
std::vector<pid_t> children_of(pid_t thread);
// Each parent before its children.
std::vector<pid_t> descendants_of(pid_t process);

// Runs a program with its output thrown away. Fails unless it exits with 0.
Status run_quietly(const std::vector<std::string>& command);

}  // namespace ckptfs
