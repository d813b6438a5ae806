#pragma once

#include <functional>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/handover.h"
#include "ckptfs/fuse/control_port.h"
#include "ckptfs/fuse/kernel_mount.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::fuse {

// One daemon's part in a connection to the kernel. Not thread-safe.
class Session {
 public:
  struct Options {
    MountOptions mount;
    int request_memory = -1;  // A memfd that the supervisor holds too.
    unsigned max_threads = 128;
    // Answers EIO to what the last daemon had read, since that may be what makes daemons crash.
    bool fails_repeats = false;
  };

  static Result<std::unique_ptr<Session>> create(Options options, Handover& handover);
  ~Session();

  // Takes over the last daemon's handles, for volume::Config::on_resume.
  Status reopen_files(volume::Volume& volume);
  // Serves, on other threads. Those call `on_end` once the connection has ended.
  Status start(volume::Volume& volume, ControlPort& control, Descriptor device,
               std::function<void(Status)> on_end);

  // Some of the processes that have written to the mount and live. Zero is any that cannot be seen.
  std::vector<pid_t> living_writers(size_t limit);
  // Leaves all further requests to the next daemon, and waits a little for those under way.
  void pause();
  // Closes the connection and every handle. The volume must have been told to stop waiting.
  void stop();

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace ckptfs::fuse
