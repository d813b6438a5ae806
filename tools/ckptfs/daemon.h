#pragma once

#include "ckptfs/fuse/kernel_mount.h"
#include "command.h"

// What `mount` and its daemon share. The daemon gets the completed arguments, so that a config file
// which has been edited since cannot keep it from restarting.
namespace ckptfs::cli {

std::string encode_arguments(const Arguments& arguments);
fuse::MountOptions mount_options_of(const Arguments& arguments);
// Sends this process's messages to where the arguments say. The store must exist.
Status start_log(const Arguments& arguments);

int run_as_daemon(const std::vector<std::string>& arguments);

}  // namespace ckptfs::cli
