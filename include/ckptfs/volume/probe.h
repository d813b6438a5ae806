#pragma once

#include "ckptfs/base/disk.h"
#include "ckptfs/remote/options.h"

// Whether a store's servers answer, and hold that store. These leave no trace, and work while it is
// in use. Each returns the name of what it reached.
namespace ckptfs::volume {

// With `try_writes`, also tests conditional writes, on an object of its own.
Result<std::string> probe_bucket(Disk& disk, const std::string& store,
                                 const remote::Options& options, bool try_writes);
Result<std::string> probe_database(Disk& disk, const std::string& store);

}  // namespace ckptfs::volume
