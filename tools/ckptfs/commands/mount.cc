#include <filesystem>

#include "background.h"
#include "bucket_options.h"
#include "ckptfs/base/log.h"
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

Status check_mountpoint(const fuse::MountOptions& mount) {
  if (fuse::is_within(mount.source, mount.mountpoint) ||
      fuse::is_within(mount.mountpoint, mount.source)) {
    return fail(Errc::invalid,
                "the store {} and the mountpoint {} must not lie one inside the other",
                mount.source, mount.mountpoint);
  }
  const std::optional<fuse::Mount> old = fuse::mount_holding(mount.mountpoint);
  if (old && old->mountpoint == mount.mountpoint) {
    if (!fuse::daemon_has_died(*old)) {
      return fail(Errc::busy, "{} is in use: the store {} is mounted there", old->mountpoint,
                  old->store);
    }
    tell("clearing the mount that a dead daemon left on " + mount.mountpoint);
    TRY(fuse::unmount(*old, /*lazy=*/true));
  }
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
  if (!TRY(names).empty()) tell(mount.mountpoint + " is not empty; the mount hides what it holds");
  return {};
}

// Daemons are started from another directory.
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

Status supervise(const Arguments& arguments, const std::function<void()>& announce) {
  bool has_mounted = false;
  const auto on_mounted = [&] {
    has_mounted = true;
    announce();
  };
  Status outcome =
      service::supervise({mount_options_of(arguments), encode_arguments(arguments), on_mounted});
  const bool logs_to_stderr = arguments.is_on("--foreground") && !arguments.has("--log");
  if (!outcome && has_mounted && !logs_to_stderr && start_log(arguments))
    log::error("{}", outcome.error().message);
  return outcome;
}

Status run(const Arguments& given_arguments) {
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
  const std::optional<fuse::Mount> live = fuse::mount_of(mount.source);
  if (live) fuse::abort_if_stuck(live->mountpoint);
  if (!live || fuse::daemon_has_died(*live)) {
    volume::Folder::wait_while_closing(
        mount.source, [] { tell("waiting for the store's last mount to finish writing"); });
  }
  if (!given) TRY(check_mountpoint(mount));
  if (arguments.is_on("--foreground")) return supervise(arguments, [] {});

  TRY(start_in_background(std::bind_front(supervise, arguments), given.value_or(-1)));
  // This waits for the mount's first answer.
  if (!fuse::daemon_has_died({mount.source, mount.mountpoint})) return {};
  return fail(Errc::io, "the daemon ended as soon as it had mounted; see its log");
}

}  // namespace

Command mount_command() {
  std::vector<Parameter> parameters = mount_parameters();
  parameters.push_back(config_option("A TOML file with any of these settings; flags win"));
  return {.name = "mount",
          .summary = "Mount a store, making it first if its folder is new, or follow a bucket",
          .parameters = parameters,
          .run = run,
          .complete = complete_mount};
}

}  // namespace ckptfs::cli
