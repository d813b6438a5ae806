#pragma once

#include <atomic>

#include "ckptfs/admin/commands.h"
#include "ckptfs/base/result.h"
#include "ckptfs/fuse/control_port.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::fuse {

// Runs the commands that reach a mount, each on a thread of its own. Thread-safe.
class Server final : public ControlPort {
 public:
  // More than this at once are refused as busy; a client tries again.
  static constexpr int kMaxConversations = 64;
  static constexpr int kKeptForTheOwner = 8;  // Slots reserved for root and the mounting user.

  explicit Server(volume::Volume& volume, bool read_only = false, admin::Daemon* daemon = nullptr)
      : volume_(volume), read_only_(read_only), daemon_(daemon) {}

  // Refuses further commands as busy, and waits until the deadline for those that are running.
  void close(Deadline deadline);

  Result<std::unique_ptr<Conversation>> start(const fs::Caller& caller, InodeId directory,
                                              std::string request,
                                              std::shared_ptr<void> kept = nullptr) override;

 private:
  volume::Volume& volume_;

  const bool read_only_;
  admin::Daemon* const daemon_;
  std::atomic<bool> closed_ = false;
  std::atomic<int> conversations_ = 0;
};

}  // namespace ckptfs::fuse
