#pragma once

#include <sys/types.h>

#include <functional>

#include "ckptfs/base/result.h"

namespace ckptfs::cli {

using Daemon = std::function<Status(const std::function<void()>& announce_ready)>;

// Runs `daemon` in a detached process. Returns once it announces that it is ready, or with the
// error that ended it before that. Call it before any thread is started.
// Of the inherited descriptors, the daemon has only `kept`.
Result<pid_t> start_in_background(const Daemon& daemon, int kept);

}  // namespace ckptfs::cli
