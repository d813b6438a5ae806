#include "handshake.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <fstream>

#include "ckptfs/fuse/device.h"

namespace ckptfs::fuse {
namespace {

// FUSE_DIRECT_IO_ALLOW_MMAP, as a bit of the second word of flags.
constexpr uint32_t kDirectIoAllowMmap = 1U << (36 - 32);

}  // namespace

void Handshake::note_mount(const std::string& mountpoint) {
  struct statx status{};
  // DONT_SYNC, because nobody is answering requests yet.
  if (::statx(AT_FDCWD, mountpoint.c_str(), AT_STATX_DONT_SYNC, 0, &status) != 0) return;
  read_ahead_setting_ = read_ahead_setting(status.stx_dev_major, status.stx_dev_minor);
}

ssize_t Handshake::read(int fd, void* buffer, size_t size) {
  const ssize_t length = ::read(fd, buffer, size);
  const auto* header = static_cast<const fuse_in_header*>(buffer);
  if (length < static_cast<ssize_t>(sizeof *header) || header->opcode != FUSE_INIT) return length;
  init_request_ = header->unique;
  const auto* init = reinterpret_cast<const fuse_init_in*>(header + 1);
  can_map_direct_handles_ = static_cast<size_t>(length) >= sizeof *header + sizeof *init &&
                            (init->flags & FUSE_INIT_EXT) != 0 &&
                            (init->flags2 & kDirectIoAllowMmap) != 0;
  return length;
}

ssize_t Handshake::write(int fd, iovec* parts, int count) {
  const uint64_t request = static_cast<const fuse_out_header*>(parts[0].iov_base)->unique;
  if (request == 0 || request != init_request_) return ::writev(fd, parts, count);

  if (can_map_direct_handles_ && count == 2 && parts[1].iov_len >= sizeof(fuse_init_out)) {
    static_cast<fuse_init_out*>(parts[1].iov_base)->flags2 |= kDirectIoAllowMmap;
  }
  const ssize_t length = ::writev(fd, parts, count);
  // Only root may. The reply cannot raise it, and would undo an earlier change.
  if (length >= 0) std::ofstream(read_ahead_setting_) << kReadAheadKiB;
  return length;
}

}  // namespace ckptfs::fuse
