#include "ckptfs/fuse/mounts.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <fstream>
#include <future>

#include "ckptfs/base/text.h"
#include "ckptfs/fuse/control_port.h"
#include "ckptfs/fuse/fusermount.h"
#include "ckptfs/fuse/kernel_mount.h"
#include "ckptfs/volume/folder.h"

namespace ckptfs::fuse {
namespace {

// Asks a FUSE mount for its store. A ckptfs mount on /dev/fd/N may have any FUSE type.
std::optional<Mount> ask_for_store(const std::string& mountpoint) {
  const Descriptor root(::open(mountpoint.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  ControlPacket reply;
  if (!root || ::ioctl(root.get(), kNameStore, &reply) != 0 || reply.state != ControlPacket::last)
    return std::nullopt;
  return Mount{{reply.text.data(), std::min<size_t>(reply.length, reply.text.size())}, mountpoint};
}

std::optional<Mount> if_ours(const mntent& entry) {
  if (entry.mnt_type != kFilesystemType) return std::nullopt;
  return Mount{entry.mnt_fsname, entry.mnt_dir};
}

void for_each_mount(const std::string& table_path,
                    const std::function<void(const mntent&)>& visit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent(table_path.c_str(), "re"),
                                                    &::endmntent);
  mntent entry{};
  std::vector<char> line(16 * PATH_MAX);
  while (table && ::getmntent_r(table.get(), &entry, line.data(), static_cast<int>(line.size()))) {
    visit(entry);
  }
}

}  // namespace

std::string resolve_path(const std::string& path) {
  std::error_code problem;
  std::filesystem::path known = std::filesystem::absolute(path, problem);
  std::filesystem::path rest;
  while (known.has_relative_path()) {
    std::filesystem::path resolved = std::filesystem::canonical(known, problem);
    if (!problem) {
      known = std::move(resolved);
      break;
    }
    rest = known.filename() / rest;
    known = known.parent_path();
  }
  std::string joined = (known / rest).lexically_normal();
  if (joined.size() > 1 && joined.ends_with('/')) joined.pop_back();
  return joined;
}

std::optional<Mount> mount_holding(const std::string& path, const std::string& table_path) {
  std::optional<Mount> found;
  std::string nearest;
  bool is_fuse = false;
  for_each_mount(table_path, [&](const mntent& entry) {
    const std::string_view mountpoint = entry.mnt_dir;
    if (!is_within(path, mountpoint) || mountpoint.size() < nearest.size()) return;
    nearest = mountpoint;
    is_fuse = std::string_view(entry.mnt_type).starts_with("fuse");
    found = if_ours(entry);
  });
  return !found && is_fuse ? ask_for_store(nearest) : found;
}

std::optional<Mount> mount_of(const std::string& store) {
  std::optional<Mount> found;
  for_each_mount(kMountTable, [&](const mntent& entry) {
    std::optional<Mount> mount = if_ours(entry);
    if (!found && mount && mount->store == store) found = std::move(mount);
  });
  return found;
}

Failure not_in_a_mount(const std::string& path) {
  if (path.find("://") != path.npos)
    return fail(Errc::invalid, "this command needs a mount; ckptfs mount {} DIR makes one", path);
  if (const std::optional<Mount> mount = mount_of(resolve_path(path)))
    return fail(Errc::invalid, "{} is a store; name its mount, {}", path, mount->mountpoint);
  if (volume::Folder::features_of(system_disk(), path))
    return fail(Errc::invalid, "{} is a store that is not mounted; see ckptfs mount --help", path);
  return fail(Errc::invalid, "{} is not in a ckptfs mount; findmnt -t {} lists those", path,
              kFilesystemType);
}

void abort_if_stuck(const std::string& path) {
  std::error_code ignored;
  std::filesystem::path given = std::filesystem::absolute(path, ignored).lexically_normal();
  if (!given.has_filename()) given = given.parent_path();
  const std::string mountpoint =
      std::filesystem::path(resolve_path(given.parent_path())) / given.filename();
  std::optional<Mount> mount;
  for_each_mount(kMountTable, [&](const mntent& entry) {
    if (entry.mnt_dir == mountpoint) mount = if_ours(entry);
  });
  if (!mount) return;
  // The store's path alone proves nothing: it may be one of another mount namespace.
  std::packaged_task<bool()> probe([dead = *mount] { return daemon_has_died(dead); });
  const std::future<bool> answer = probe.get_future();
  std::thread prober(std::move(probe));
  while (answer.wait_for(std::chrono::seconds(2)) != std::future_status::ready) {
    if (volume::Folder::is_open(mount->store)) continue;
    // Root can do without the control filesystem. The probe keeps the mount busy, and so in place.
    struct statx status{};
    if (::statx(AT_FDCWD, mountpoint.c_str(), AT_STATX_DONT_SYNC, 0, &status) == 0)
      std::ofstream(fmt::format("/sys/fs/fuse/connections/{}/abort", status.stx_dev_minor)) << 1;
    ::umount2(mountpoint.c_str(), UMOUNT_NOFOLLOW | MNT_FORCE);
  }
  prober.join();
}

bool daemon_has_died(const Mount& mount) {
  // stat() would be answered from the kernel's cache.
  struct statfs status{};
  return ::statfs(mount.mountpoint.c_str(), &status) != 0 &&
         (errno == ENOTCONN || errno == ECONNABORTED);
}

Status unmount(const Mount& mount, bool lazy) {
  if (::umount2(mount.mountpoint.c_str(), UMOUNT_NOFOLLOW | (lazy ? MNT_DETACH : 0)) == 0)
    return {};
  const int error_number = errno;
  if (error_number == EPERM) return unmount_by_helper(mount.mountpoint, lazy);
  if (error_number != EBUSY) return fail_errno(error_number, "cannot unmount " + mount.mountpoint);
  return fail(Errc::busy,
              "{0} is busy: a process has a file or its working directory there (fuser -vm {0} "
              "lists them)",
              mount.mountpoint);
}

}  // namespace ckptfs::fuse
