#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "ckptfs/base/progress.h"
#include "ckptfs/base/result.h"
#include "ckptfs/fs/types.h"

// The commands that work on an open store, whether it is mounted or not. docs/commands.md gives the
// fields of each result.
namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::admin {

using Json = nlohmann::ordered_json;

// Called several times a second while a command runs.
using OnProgress = std::function<void(uint64_t done_bytes, uint64_t total_bytes)>;

// The process that serves a mount. Thread-safe.
class Daemon {
 public:
  virtual ~Daemon() = default;
  virtual void add_to_status(Json& status) = 0;
  // Hands over once the commands that are running have ended.
  virtual Status restart() = 0;
};

struct Context {
  volume::Volume& volume;

  fs::Caller caller;
  InodeId directory;  // The directory that the request came through.
  Progress& progress;
  bool mounted = false;
  bool read_only = false;
  Daemon* daemon = nullptr;
  // In a mount: what lasts from one request to the next, until the client closes its handle.
  std::shared_ptr<void>* kept = nullptr;
};

// `request` names a "command" and has its arguments. It may come from any user.
Result<Json> run_command(const Context& context, const Json& request);

// Whether a request that may have been carried out in part can simply be sent again.
bool may_repeat(const Json& request);

// The fields of `status` that need no answer from a server.
Json local_status(volume::Volume& volume);

}  // namespace ckptfs::admin
