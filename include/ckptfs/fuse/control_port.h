#pragma once

#include <sys/ioctl.h>

#include <array>
#include <memory>

#include "ckptfs/base/result.h"
#include "ckptfs/fs/types.h"

// Commands reach a mount as ioctls on one of its directories. So the kernel vouches for who is
// asking and about what, and it works from any container that can see the mount.
namespace ckptfs::fuse {

struct ControlPacket {
  enum State : uint32_t { working, more_follows, last };

  State state = working;
  uint32_t length = 0;
  uint64_t done_bytes = 0;
  uint64_t total_bytes = 0;
  std::array<char, 16000> text{};  // An ioctl carries less than 16 KiB.
};

constexpr unsigned kSendRequest = _IOW(0xcf, 1, ControlPacket);
constexpr unsigned kReceiveReply = _IOR(0xcf, 2, ControlPacket);
// For a mount that another program made, whose line in the mount table does not name its store.
constexpr unsigned kNameStore = _IOR(0xcf, 3, ControlPacket);

// One request. Destroying it cancels the work. Thread-safe.
class Conversation {
 public:
  virtual ~Conversation() = default;

  // The progress so far, or the next part of the reply. It waits for a moment only, because the
  // caller cannot be interrupted meanwhile.
  virtual ControlPacket receive() = 0;

  // What the request has left for the next one on its handle.
  virtual std::shared_ptr<void> kept() = 0;
};

class ControlPort {
 public:
  virtual ~ControlPort() = default;

  virtual Result<std::unique_ptr<Conversation>> start(const fs::Caller& caller, InodeId directory,
                                                      std::string request,
                                                      std::shared_ptr<void> kept = nullptr) = 0;
};

}  // namespace ckptfs::fuse
