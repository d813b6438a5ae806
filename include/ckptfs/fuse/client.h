#pragma once

#include "ckptfs/admin/commands.h"
#include "ckptfs/base/descriptor.h"

namespace ckptfs::fuse {

using admin::Json;
using admin::OnProgress;

// Runs a command in the mount that holds `path`, about that file or directory. If the request has
// "may_be_removed", the path need not exist.
Result<Json> ask_mount(const std::string& path, Json request, const OnProgress& on_progress);

// A handle for several requests about one path. The mount keeps what they leave until it is closed.
class Client {
 public:
  // `first` has the fields that say how to find `path`, as for ask_mount().
  static Result<Client> open(const std::string& path, const Json& first);

  Result<Json> ask(Json request, const OnProgress& on_progress) const;

 private:
  std::string directory_;
  std::string below_;
  Descriptor handle_;
};

// Adds to the request a path to be created, which must be in the same mount as `subject`.
Status add_target(Json& request, const std::string& subject, const std::string& target);

}  // namespace ckptfs::fuse
