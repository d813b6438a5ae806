#pragma once

#include "ckptfs/fuse/kernel_mount.h"
#include "ckptfs/service/daemon.h"
#include "command.h"

// What `mount` and its daemon share. The daemon gets the completed arguments, so that a config file
// which has been edited since cannot keep it from restarting.
namespace ckptfs::cli {

// The process id of Supervision::owner is among the arguments under this name.
constexpr const char* kOwner = "owner";

Result<service::DaemonSettings> settings_of(const Arguments& arguments);
std::string encode_arguments(const Arguments& arguments);
fuse::MountOptions mount_options_of(const Arguments& arguments);
// Sends this process's messages to where the arguments say. The store must exist.
Status start_log(const Arguments& arguments);

int run_as_daemon(const std::vector<std::string>& arguments);

}  // namespace ckptfs::cli
