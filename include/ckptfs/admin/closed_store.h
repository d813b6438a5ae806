#pragma once

#include "ckptfs/admin/commands.h"
#include "ckptfs/remote/options.h"
#include "ckptfs/volume/repair.h"

// The commands that open a store themselves.
namespace ckptfs::admin {

// Opens a store that is not mounted, runs a command on its root, and closes it.
Result<Json> ask_store(const std::string& path, const remote::Options& bucket, const Json& request,
                       const OnProgress& on_progress);

// Runs a command on `path` below `bucket.url`, which names a store or a directory in one. Works on
// a copy of the metadata in a temporary folder, and fences nobody.
Result<Json> ask_bucket(remote::Options bucket, const std::string& path, Json request,
                        const OnProgress& on_progress);

// With a database, the store is shared. It starts as a copy of the store in `source`, if any.
Result<Json> init_store(const std::string& path, const remote::Options& bucket,
                        const std::string& database, const std::string& source,
                        const OnProgress& on_progress);

Result<Json> recover_store(const std::string& path, const remote::Options& bucket, bool dry_run);

// See volume::repair(). The store must not be mounted.
Result<Json> repair_store(const std::string& path, const remote::Options& bucket,
                          const volume::RepairOptions& options);

}  // namespace ckptfs::admin
