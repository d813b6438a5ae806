#include "ckptfs/fuse/device.h"

#include <fcntl.h>

#include <cerrno>

#include "ckptfs/base/descriptor.h"

namespace ckptfs::fuse {

Status try_device() {
  if (Descriptor(::open("/dev/fuse", O_RDWR | O_CLOEXEC))) return {};
  return fail_errno(errno, "cannot open /dev/fuse");
}

std::string advice_for_device(const Error& error) {
  return error.code == Errc::denied ? "this user needs to be able to read and write it; in a "
                                      "container, add --device /dev/fuse"
                                    : "load the module (modprobe fuse), or start the container "
                                      "with --device /dev/fuse --cap-add SYS_ADMIN";
}

}  // namespace ckptfs::fuse
