#include "ckptfs/control/mounts.h"

#include <mntent.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>

#include "child.h"
#include "ckptfs/fuse/session.h"
#include "ckptfs/store/folder.h"

namespace ckptfs::control {
namespace {

// The way for users other than root.
Status run_fusermount(const std::string& mountpoint, bool lazy) {
  const Status ran = run_quietly({"fusermount3", lazy ? "-uz" : "-u", "--", mountpoint});
  if (ran) return {};
  return fail(ran.error().code, "cannot unmount {}: {}{}", mountpoint, ran.error().message,
              ran.is(Errc::not_found) ? "; install the package fuse3" : "");
}

// Visits each line of the table, with its mount if that is one of ours.
void for_each_mount(const std::string& table_path,
                    const std::function<void(std::string_view, std::optional<Mount>)>& visit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent(table_path.c_str(), "re"),
                                                    &::endmntent);
  mntent entry{};
  std::vector<char> line(16 * PATH_MAX);
  while (table && ::getmntent_r(table.get(), &entry, line.data(), static_cast<int>(line.size()))) {
    const bool ours = entry.mnt_type == fuse::kFilesystemType;
    visit(entry.mnt_dir,
          ours ? std::optional(Mount{entry.mnt_fsname, entry.mnt_dir}) : std::nullopt);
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

bool is_within(std::string_view path, std::string_view directory) {
  if (!path.starts_with(directory)) return false;
  return directory == "/" || path.size() == directory.size() || path[directory.size()] == '/';
}

std::optional<Mount> mount_holding(const std::string& path, const std::string& table_path) {
  std::optional<Mount> found;
  size_t longest = 0;
  for_each_mount(table_path, [&](std::string_view mountpoint, std::optional<Mount> mount) {
    if (!is_within(path, mountpoint) || mountpoint.size() < longest) return;
    longest = mountpoint.size();
    found = std::move(mount);
  });
  return found;
}

std::optional<Mount> mount_of(const std::string& store) {
  std::optional<Mount> found;
  for_each_mount(kMountTable, [&](std::string_view /*mountpoint*/, std::optional<Mount> mount) {
    if (!found && mount && mount->store == store) found = std::move(mount);
  });
  return found;
}

Failure not_in_a_mount(const std::string& path) {
  if (const std::optional<Mount> mount = mount_of(resolve_path(path)))
    return fail(Errc::invalid, "{} is a store; name its mount, {}", path, mount->mountpoint);
  if (store::Folder::features_of(system_disk(), path))
    return fail(Errc::invalid, "{} is a store that is not mounted; see ckptfs mount --help", path);
  return fail(Errc::invalid, "{} is not in a ckptfs mount; findmnt -t {} lists those", path,
              fuse::kFilesystemType);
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
  if (error_number == EPERM) return run_fusermount(mount.mountpoint, lazy);
  if (error_number != EBUSY) return fail_errno(error_number, "cannot unmount " + mount.mountpoint);
  return fail(Errc::busy,
              "{0} is busy: a process has a file or its working directory there (fuser -vm {0} "
              "lists them)",
              mount.mountpoint);
}

}  // namespace ckptfs::control
