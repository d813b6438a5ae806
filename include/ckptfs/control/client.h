#pragma once

#include "ckptfs/control/commands.h"

namespace ckptfs::control {

// Called several times a second while a command runs.
using OnProgress = std::function<void(uint64_t done_bytes, uint64_t total_bytes)>;

// Runs a command in the mount that holds `path`, about that file or directory. If the request has
// "may_be_removed", the path need not exist.
Result<Json> ask_mount(const std::string& path, Json request, const OnProgress& on_progress);

// Names in the request a place to be made, which must be in the same mount as `subject`.
Status add_target(Json& request, const std::string& subject, const std::string& target);

// Opens a store that is not mounted, runs a command about all of it, and closes it. With a URL in
// `bucket`, it is the store as that has it, in a temporary folder, and nobody is fenced.
Result<Json> ask_store(const std::string& path, const remote::Options& bucket, const Json& request,
                       const OnProgress& on_progress);

// With a database, the store is shared. It then starts as a copy of the store in `source`, if any.
Result<Json> init_store(const std::string& path, const remote::Options& bucket,
                        const std::string& database, const std::string& source,
                        const OnProgress& on_progress);

Result<Json> recover_store(const std::string& path, const remote::Options& bucket, bool dry_run);

// See fs::repair(). The store must not be mounted.
Result<Json> repair_store(const std::string& path, bool dry_run);

}  // namespace ckptfs::control
