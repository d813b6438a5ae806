#pragma once

#include "ckptfs/fuse/session.h"
#include "ckptfs/volume/config.h"

namespace ckptfs::service {

// The program's first argument when a supervisor starts it. The second is Handover::kVersion.
constexpr std::string_view kDaemonCommand = "--daemon";

struct DaemonSettings {
  fuse::Session::Options session;
  volume::Config volume;
  std::string metrics;  // The address to serve them on, if any.
  std::chrono::seconds grace{};
  bool is_owned = false;  // See Supervision::owner. It then stops only when its supervisor says so.
  bool is_detached = false;  // It gives up stderr once it serves.
  std::string version;       // The program's.
};

// Serves the mount that the parent process supervises, and returns the exit code. With the version
// as its only argument, it just tells whether it could. Call it before any thread is started.
using ReadSettings = std::function<Result<DaemonSettings>(std::string_view settings)>;
int run_daemon(const std::vector<std::string>& arguments, const ReadSettings& read_settings);

}  // namespace ckptfs::service
