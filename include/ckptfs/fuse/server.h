#pragma once

#include <atomic>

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

  explicit Server(volume::Volume& volume, bool read_only = false)
      : volume_(volume), read_only_(read_only) {}

  Result<std::unique_ptr<Conversation>> start(const fs::Caller& caller, InodeId directory,
                                              std::string request) override;

 private:
  volume::Volume& volume_;

  const bool read_only_;
  std::atomic<int> conversations_ = 0;
};

}  // namespace ckptfs::fuse
