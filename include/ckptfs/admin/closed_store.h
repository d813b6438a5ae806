#pragma once

#include "ckptfs/admin/commands.h"
#include "ckptfs/remote/options.h"
#include "ckptfs/volume/repair.h"

// The commands that open a store themselves.
namespace ckptfs::admin {

// Runs `job` on another thread, and reports its progress on this one.
Status watch(const Progress& progress, const std::function<Status()>& job,
             const OnProgress& on_progress);

// Runs a command on a path in a volume that this process has open. The request's "target_path", if
// any, is also from the root.
Result<Json> ask_volume(volume::Volume& volume, const std::string& path, Json request,
                        const OnProgress& on_progress);

// Opens a store that is not mounted, runs a command on a path in it, and closes it. The changes of
// a command that `edits` the tree are uploaded before it returns.
struct ClosedStore {
  std::string folder;
  std::string path;
  remote::Options bucket;
  bool edits = false;
};
Result<Json> ask_store(const ClosedStore& store, const Json& request,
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
