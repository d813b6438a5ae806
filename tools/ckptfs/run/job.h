#pragma once

#include "ckptfs/base/child.h"
#include "site.h"

namespace ckptfs::cli {

struct JobEnd {
  int exit_code = 0;  // As a shell gives it.
  Ending ending = Ending::success;
};

// Runs a command with this process's terminal, and passes signals on to it. Then waits for the
// processes that it has left, while they may be saving; for one that stalls, only for `grace`.
// Call it on the main thread. It ends in Phase::saving.
JobEnd run_job(const std::vector<std::string>& command, const ChildSetup& setup, Site& site,
               std::chrono::seconds grace);

}  // namespace ckptfs::cli
