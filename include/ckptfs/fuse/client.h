#pragma once

#include "ckptfs/admin/commands.h"

namespace ckptfs::fuse {

using admin::Json;
using admin::OnProgress;

// Runs a command in the mount that holds `path`, about that file or directory. If the request has
// "may_be_removed", the path need not exist.
Result<Json> ask_mount(const std::string& path, Json request, const OnProgress& on_progress);

// Adds to the request a path to be created, which must be in the same mount as `subject`.
Status add_target(Json& request, const std::string& subject, const std::string& target);

}  // namespace ckptfs::fuse
