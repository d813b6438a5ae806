#pragma once

#include "ckptfs/admin/commands.h"
#include "ckptfs/remote/options.h"
#include "ckptfs/volume/repair.h"

// The commands that open a store themselves.
namespace ckptfs::admin {

// Opens a store that is not mounted, runs a command on its root, and closes it. With a URL in
// `bucket`, opens the bucket's copy in a temporary folder instead, without fencing its writer.
Result<Json> ask_store(const std::string& path, const remote::Options& bucket, const Json& request,
                       const OnProgress& on_progress);

// With a database, the store is shared. It then starts as a copy of the store in `source`, if any.
Result<Json> init_store(const std::string& path, const remote::Options& bucket,
                        const std::string& database, const std::string& source,
                        const OnProgress& on_progress);

Result<Json> recover_store(const std::string& path, const remote::Options& bucket, bool dry_run);

// See volume::repair(). The store must not be mounted.
Result<Json> repair_store(const std::string& path, const remote::Options& bucket,
                          const volume::RepairOptions& options);

}  // namespace ckptfs::admin
