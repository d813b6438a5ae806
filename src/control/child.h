#pragma once

#include <string>
#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs::control {

// Runs a program from PATH, without its stdout, and waits for it to succeed.
Status run_quietly(const std::vector<std::string>& command);

}  // namespace ckptfs::control
