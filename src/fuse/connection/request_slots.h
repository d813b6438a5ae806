#pragma once

#include <linux/fuse.h>

#include <array>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/result.h"

namespace ckptfs::fuse {

// The memory that requests are read into. The supervisor holds it too, so the next daemon finds
// what this one had read and not answered. Not thread-safe, but each slot may have its own thread.
class RequestSlots {
 public:
  static constexpr size_t kMaxWrite = kMiB;

  struct Slot {
    uint64_t note;  // For a handler to know what it had done, should it be repeated.
    std::array<uint64_t, 501> unused;  // So that a write's bytes start on a page.
    fuse_in_header header;
    std::array<uint8_t, kMaxWrite + 8 * kKiB + sizeof(fuse_write_in)> body;
  };
  static constexpr size_t kRequestSize = sizeof(fuse_in_header) + sizeof(Slot::body);

  // `memory` is a memfd, which the caller keeps open.
  explicit RequestSlots(int memory) : memory_(memory) {}
  ~RequestSlots();

  // The slots whose requests the kernel is still waiting for. Call it first.
  Result<std::vector<Slot*>> find_unanswered(int device);
  Result<Slot*> take();
  void give_back(Slot* slot);

 private:
  Result<Slot*> map_next();

  const int memory_;
  std::vector<Slot*> all_;
  std::vector<Slot*> free_;
};

// Returns whether the kernel took the reply. `error` is an errno, or 0.
bool send_reply(int device, uint64_t request, int error, Bytes body = {});

}  // namespace ckptfs::fuse
