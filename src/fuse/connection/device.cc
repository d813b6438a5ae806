#include "ckptfs/fuse/device.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <charconv>
#include <fstream>

#include "ckptfs/base/descriptor.h"

namespace ckptfs::fuse {

void raise_read_ahead(const std::string& mountpoint) {
  struct statx status{};
  // DONT_SYNC, because nobody is answering requests yet.
  if (::statx(AT_FDCWD, mountpoint.c_str(), AT_STATX_DONT_SYNC, 0, &status) != 0) return;
  std::ofstream(read_ahead_setting(status.stx_dev_major, status.stx_dev_minor)) << kReadAheadKiB;
}

bool may_mount_directly() {
  constexpr int kSysAdmin = 21;
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "CapEff:";) {
  }
  uint64_t capabilities = 0;
  status >> std::hex >> capabilities;
  return (capabilities >> kSysAdmin & 1) != 0;
}

std::optional<int> given_connection(std::string_view mountpoint) {
  constexpr std::string_view kFolder = "/dev/fd/";
  if (!mountpoint.starts_with(kFolder)) return std::nullopt;
  int fd = 0;
  const auto [end, problem] =
      std::from_chars(mountpoint.begin() + kFolder.size(), mountpoint.end(), fd);
  return problem == std::errc() && end == mountpoint.end() ? std::optional(fd) : std::nullopt;
}

Status adopt_connection(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0 || !S_ISCHR(status.st_mode) || status.st_rdev != makedev(10, 229))
    return fail(Errc::invalid, "/dev/fd/{} is not an open descriptor of /dev/fuse", fd);
  pollfd connection{.fd = fd};
  if (::poll(&connection, 1, 0) > 0)
    return fail(Errc::invalid, "/dev/fd/{} has not been mounted, or has been unmounted", fd);
  ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) & ~O_NONBLOCK);
  return {};
}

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
