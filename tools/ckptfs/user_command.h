#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs::cli {

// Refuses a shell line to which an argument cannot be added.
Status validate_user_command(const std::string& line);

// Runs a shell line with one more argument, which the shell does not parse, and returns its wait
// status. Calls `meanwhile` at each interval. A signal that would end this process is passed on,
// and ends this process once the command is over.
Result<int> run_user_command(const std::string& line, const std::string& argument,
                             std::vector<std::string> variables, std::chrono::milliseconds interval,
                             const std::function<void()>& meanwhile);

// "exited with 2", "was killed by signal 9".
std::string describe_wait_status(int status);

}  // namespace ckptfs::cli
