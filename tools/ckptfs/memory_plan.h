#pragma once

#include "ckptfs/service/daemon.h"

namespace ckptfs::cli {

// Shares out the daemon's memory besides the buffer, so that it follows the machine's or the
// cgroup's. docs/internals/bounds.md adds it up.
void plan_memory(uint64_t memory_limit, service::DaemonSettings& settings);

}  // namespace ckptfs::cli
