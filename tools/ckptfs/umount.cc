#include "ask.h"
#include "ckptfs/control/mounts.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  const std::string path = control::resolve_path(arguments["MOUNTPOINT"]);
  const std::optional<control::Mount> mount = control::mount_holding(path);
  if (!mount) return fail(Errc::invalid, "{} is not a ckptfs mount", path);
  if (mount->mountpoint != path) {
    return fail(Errc::invalid, "{} is not a mountpoint; it lies in {}", path, mount->mountpoint);
  }
  if (control::daemon_has_died(*mount)) {
    tell("the daemon had died; the store holds what was durable by then");
    return control::unmount(*mount, /*lazy=*/true);
  }
  // Most of the waiting, while there is still a mount. A failure shows in how the store is closed.
  (void)ask_mount(path, {{"command", "sync"}, {"closed_files_only", true}}, "syncing");
  TRY(control::unmount(*mount, /*lazy=*/false));
  return store::Folder::wait_until_closed(mount->store, [] {
    tell("waiting for the store to close; a bind mount or a container may still hold the mount");
  });
}

}  // namespace

Command umount_command() {
  return {"umount",
          "Unmount, and wait until all is durable and the store is closed",
          {positional("MOUNTPOINT", "Where the store is mounted")},
          run};
}

}  // namespace ckptfs::cli
