#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/result.h"
#include "ckptfs/fuse/control_port.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::fuse {

// As /proc/mounts shows it.
constexpr std::string_view kFilesystemType = "fuse.ckptfs";

struct MountOptions {
  std::string source;
  std::string mountpoint;            // Absolute, or /dev/fd/N.
  std::vector<std::string> options;  // As given to -o.
  bool read_only = false;
};

// The connection to the kernel. Only one per process, since it handles the stop signals.
class Session {
 public:
  // Checks that FUSE and these options can be used. Changes nothing.
  static Result<std::unique_ptr<Session>> prepare(MountOptions options);
  ~Session();

  // Mounts, calls `on_mounted`, and serves until it is unmounted or SIGTERM, SIGINT or SIGHUP
  // comes. A signal first calls `on_signal`, which must make requests stop waiting. Every handle
  // and conversation is gone on return.
  Status run(volume::Volume& volume, ControlPort& control, const std::function<void()>& on_mounted,
             const std::function<void()>& on_signal);

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace ckptfs::fuse
