#include "mounting.h"

#include <filesystem>
#include <thread>

#include "background.h"
#include "bucket_options.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/text.h"
#include "ckptfs/fuse/device.h"
#include "ckptfs/fuse/kernel_mount.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/service/supervisor.h"
#include "daemon.h"
#include "follower_folder.h"
#include "mount_settings.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

Status check_mountpoint(const fuse::MountOptions& mount, bool is_owned) {
  TRY(clear_mountpoint(mount.source, mount.mountpoint));
  const auto names = system_disk().list(mount.mountpoint);
  if (names.is(Errc::not_found)) {
    return fail(Errc::not_found, "the mountpoint {} does not exist; create it first",
                mount.mountpoint);
  }
  if (names.is(Errc::not_directory)) {
    return fail(Errc::not_directory, "the mountpoint {} is not a directory", mount.mountpoint);
  }
  if (volume::Folder::features_of(system_disk(), mount.mountpoint)) {
    return fail(Errc::invalid,
                "the mountpoint {} is a store; the order is ckptfs mount STORE MOUNTPOINT",
                mount.mountpoint);
  }
  if (!TRY(names).empty() && !is_owned)
    tell(mount.mountpoint + " is not empty; the mount hides what it holds");
  return {};
}

Status supervise(const Arguments& arguments, const std::function<void()>& announce) {
  bool has_mounted = false;
  const auto on_mounted = [&] {
    has_mounted = true;
    announce();
  };
  const pid_t owner = arguments.has(kOwner) ? std::stoi(arguments[kOwner]) : 0;
  Status outcome = service::supervise(
      {mount_options_of(arguments), encode_arguments(arguments), on_mounted, owner});
  const bool logs_to_stderr = arguments.is_on("--foreground") && !arguments.has("--log");
  if (!outcome && has_mounted && !logs_to_stderr && start_log(arguments))
    log::error("{}", outcome.error().message);
  return outcome;
}

}  // namespace

Arguments with_full_paths(const Arguments& arguments) {
  Arguments::Values values = arguments.values();
  const auto resolve = [&](const char* name) {
    values[name] = {fuse::resolve_path(arguments[name])};
  };
  if (!is_url(arguments["STORE"])) resolve("STORE");
  if (!fuse::given_connection(arguments["MOUNTPOINT"])) resolve("MOUNTPOINT");
  if (arguments.has("--log") && arguments["--log"] != "journal") resolve("--log");
  // Its links stay, since a secret's may be pointed elsewhere.
  if (arguments.has("--key-file"))
    values["--key-file"] = {std::filesystem::absolute(arguments["--key-file"])};
  return Arguments(std::move(values));
}

Status clear_mountpoint(const std::string& store, const std::string& mountpoint) {
  if (is_within(store, mountpoint) || is_within(mountpoint, store)) {
    return fail(Errc::invalid,
                "the store {} and the mountpoint {} must not lie one inside the other", store,
                mountpoint);
  }
  const std::optional<fuse::Mount> old = fuse::mount_holding(mountpoint);
  if (old && old->mountpoint == mountpoint) {
    if (!fuse::daemon_has_died(*old)) {
      return fail(Errc::busy, "{} is in use: the store {} is mounted there", old->mountpoint,
                  old->store);
    }
    tell("clearing the mount that a dead daemon left on " + mountpoint);
    TRY(fuse::unmount(*old, /*lazy=*/true));
  }
  return {};
}

void wait_for_last_user(const std::string& store) {
  const std::optional<fuse::Mount> live = fuse::mount_of(store);
  if (live) fuse::abort_if_stuck(live->mountpoint);
  if (!live || fuse::daemon_has_died(*live)) {
    volume::Folder::wait_while_closing(
        store, [] { tell("waiting for the store's last mount to finish writing"); });
  }
}

Result<pid_t> mount_store(const Arguments& given_arguments) {
  const std::optional<int> given = fuse::given_connection(given_arguments["MOUNTPOINT"]);
  const bool follows = is_url(given_arguments["STORE"]);
  if (!follows) TRY(check_new_store(given_arguments["STORE"]));
  if (!follows && given_arguments.has("--cache-dir"))
    return fail(Errc::invalid, "--cache-dir is for a mount of a URL; a store is its own cache");
  if (!given) fuse::abort_if_stuck(given_arguments["MOUNTPOINT"]);
  Arguments arguments = with_full_paths(given_arguments);
  if (follows) arguments = TRY(as_follower(arguments));
  const fuse::MountOptions mount = mount_options_of(arguments);
  const volume::Config config = TRY(config_of(arguments));
  if (config.want == volume::Folder::Want::existing &&
      volume::Folder::features_of(system_disk(), mount.source).is(Errc::not_found)) {
    return fail(Errc::not_found,
                "there is no store in {}; is its disk mounted? ckptfs init makes a new one",
                mount.source);
  }
  wait_for_last_user(mount.source);
  if (!given) TRY(check_mountpoint(mount, arguments.has(kOwner)));
  if (arguments.is_on("--foreground")) {
    TRY(supervise(arguments, [] {}));
    return ::getpid();
  }
  const pid_t supervisor =
      TRY(start_in_background(std::bind_front(supervise, arguments), given.value_or(-1)));
  // This waits for the mount's first answer.
  if (fuse::daemon_has_died({mount.source, mount.mountpoint}))
    return fail(Errc::io, "the daemon ended as soon as it had mounted; see its log");
  // The kernel drops attributes that cross an invalidation, as from auto-heal. Until it has kept
  // the root's once, it takes that for closed to everyone.
  constexpr int kTries = 20;
  for (int tries = 0; !given && tries < kTries && ::access(mount.mountpoint.c_str(), X_OK) != 0;
       ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return supervisor;
}

}  // namespace ckptfs::cli
