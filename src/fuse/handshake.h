#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <atomic>
#include <cstdint>
#include <string>

namespace ckptfs::fuse {

// What has to be settled with the kernel that libfuse 3.14 has no way to ask for. It sees every
// request and reply, and acts on the first of each.
class Handshake {
 public:
  // Call it after mounting and before serving.
  void note_mount(const std::string& mountpoint);

  ssize_t read(int fd, void* buffer, size_t size);
  ssize_t write(int fd, iovec* parts, int count);

  // Linux 6.6 and later.
  bool can_map_direct_handles() const { return can_map_direct_handles_; }

 private:
  std::string read_ahead_setting_;
  std::atomic<uint64_t> init_request_ = 0;
  std::atomic<bool> can_map_direct_handles_ = false;
};

}  // namespace ckptfs::fuse
