#pragma once

#include "command.h"

// Starting a mount, for `mount` and `run`.
namespace ckptfs::cli {

// Takes a mount's completed arguments. Returns the supervisor, which is a child of this process.
Result<pid_t> mount_store(const Arguments& arguments);

// Daemons are started from another directory.
Arguments with_full_paths(const Arguments& arguments);
// Fails if the store cannot be served there, and removes a mount whose daemon has died.
Status clear_mountpoint(const std::string& store, const std::string& mountpoint);
// Waits if an earlier mount of the store is still writing it out.
void wait_for_last_user(const std::string& store);

}  // namespace ckptfs::cli
