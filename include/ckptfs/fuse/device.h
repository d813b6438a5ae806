#pragma once

#include <optional>

#include "ckptfs/base/result.h"

// What a mount needs of the kernel.
namespace ckptfs::fuse {

constexpr int kReadAheadKiB = 2048;

// The file through which root sets the read-ahead of the mount with this device number.
inline std::string read_ahead_setting(unsigned major_number, unsigned minor_number) {
  return fmt::format("/sys/class/bdi/{}:{}/read_ahead_kb", major_number, minor_number);
}

// Needs root. Call after mounting and before serving.
void raise_read_ahead(const std::string& mountpoint);

// Whether this process can do without fusermount.
bool may_mount_directly();

// N, if the mountpoint is /dev/fd/N: a connection that another program has mounted already.
std::optional<int> given_connection(std::string_view mountpoint);
// Checks that `fd` is a mounted FUSE connection, and makes it blocking.
Status adopt_connection(int fd);

// Checks that /dev/fuse can be opened.
Status try_device();
std::string advice_for_device(const Error& error);

}  // namespace ckptfs::fuse
