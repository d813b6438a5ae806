#pragma once

#include <string>
#include <vector>

#include "ckptfs/base/result.h"
#include "ckptfs/fuse/mounts.h"

// What the program does under the names by which mount(8) and umount(8) call it.
namespace ckptfs::cli {

// Turns `STORE MOUNTPOINT [-sfnv] [-o OPTIONS] [-t TYPE]` into ckptfs's own arguments. Empty for a
// fake mount (-f).
Result<std::vector<std::string>> translate_mount(const std::vector<std::string>& arguments);

// `MOUNTPOINT [-flnrv] [-t TYPE]`. Unless it is forced or lazy, all is durable on return.
Status help_umount(const std::vector<std::string>& arguments);

// Unmounts what a dead daemon left, and fails even so, since its buffer died with it.
Status clear_dead_mount(const fuse::Mount& mount);

// Tells the user that the store stays open although this mount of it is gone.
void tell_that_it_is_held(const std::string& store);

}  // namespace ckptfs::cli
