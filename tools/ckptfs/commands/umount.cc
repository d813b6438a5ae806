#include "ask.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/volume/folder.h"
#include "mount_helpers.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  fuse::abort_if_stuck(arguments["MOUNTPOINT"]);
  const std::string path = fuse::resolve_path(arguments["MOUNTPOINT"]);
  const std::optional<fuse::Mount> mount = fuse::mount_holding(path);
  if (!mount) return fuse::not_in_a_mount(path);
  if (mount->mountpoint != path) {
    return fail(Errc::invalid, "{} is not a mountpoint; it lies in {}", path, mount->mountpoint);
  }
  if (fuse::daemon_has_died(*mount)) return clear_dead_mount(*mount);
  // If "prepare unmount" fails, go on: the failure shows when the store closes.
  const bool no_wait = arguments.has("--no-wait");
  const Result<Json> prepared =
      ask_mount(path, {{"command", "prepare unmount"}, {"no_wait", no_wait}}, "syncing");
  if (const Status unmounted = fuse::unmount(*mount, /*lazy=*/false); !unmounted) {
    if (no_wait)
      (void)ask_mount(path, {{"command", "prepare unmount"}, {"called_off", true}}, "asking");
    return unmounted;
  }
  const auto draining = [] { tell("waiting for the store to finish writing"); };
  if (!volume::Folder::wait_while_closing(mount->store, draining))
    tell_that_it_is_held(mount->store);
  TRY(volume::Folder::wait_until_closed(mount->store,
                                        [] { tell("waiting for the store to close"); }));
  if (no_wait && prepared && (*prepared)["backlog_bytes"] > 0) {
    tell("up to " + size_text((*prepared)["backlog_bytes"]) +
         " is only on this machine until the next mount");
  }
  return {};
}

}  // namespace

Command umount_command() {
  return {"umount",
          "Unmount, and wait until all is durable and the store is closed",
          {positional("MOUNTPOINT", "Where the store is mounted"),
           flag("--no-wait", "Leave what is not yet in the bucket to the next mount")},
          run};
}

}  // namespace ckptfs::cli
