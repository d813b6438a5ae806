#pragma once

#include "ckptfs/base/result.h"

// What a mount needs of the kernel.
namespace ckptfs::fuse {

constexpr int kReadAheadKiB = 2048;

// The file through which root sets the read-ahead of the mount with this device number.
inline std::string read_ahead_setting(unsigned major_number, unsigned minor_number) {
  return fmt::format("/sys/class/bdi/{}:{}/read_ahead_kb", major_number, minor_number);
}

// Only to see that /dev/fuse can be opened.
Status try_device();
std::string advice_for_device(const Error& error);

}  // namespace ckptfs::fuse
