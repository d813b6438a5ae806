#include <filesystem>

#include "background.h"
#include "ckptfs/base/log.h"
#include "ckptfs/fuse/device.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/fuse/server.h"
#include "ckptfs/fuse/session.h"
#include "ckptfs/service/metrics.h"
#include "ckptfs/service/supervisor.h"
#include "ckptfs/volume/volume.h"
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

Status start_log(const Arguments& arguments, const fuse::MountOptions& mount,
                 const volume::Folder& folder) {
  if (!arguments.has("--log"))
    return arguments.is_on("--foreground") ? Status() : log::to_file(folder.log_path());
  if (arguments["--log"] == "journal") return log::to_journal();
  const std::string path = fuse::resolve_path(arguments["--log"]);
  // Rotation renames the log, so it must be a plain file.
  std::error_code absent;
  if (fuse::is_within(path, mount.mountpoint) || std::filesystem::is_other(path, absent))
    return fail(Errc::invalid, "the log must be a plain file outside the mount, unlike {}", path);
  return log::to_file(path);
}

// Returns when the mount is gone and the volume has drained.
Status serve_volume(const Arguments& arguments, fuse::Session& session, volume::Volume& volume,
                    const std::string& mountpoint, const std::function<void()>& on_mounted) {
  std::unique_ptr<service::MetricsServer> metrics;
  if (arguments.has("--metrics"))
    metrics = TRY(service::MetricsServer::start(volume, mountpoint, arguments["--metrics"]));
  service::Supervisor supervisor(volume, mountpoint);
  const auto announce = [&] {
    log::info("mounted {} on {}, with a buffer of {}", volume.folder().path(), mountpoint,
              format_size(volume.store().activity().buffer_size));
    supervisor.mounted();
    on_mounted();
  };
  const auto begin_to_stop = [&] {
    volume.begin_closing();
    supervisor.stopping();
  };
  fuse::Server server(volume, is_read_only(arguments));
  Status served = session.run(volume, server, announce, begin_to_stop);
  begin_to_stop();
  volume.drain();
  return served;
}

Status serve(const Arguments& arguments, const fuse::MountOptions& mount, volume::Config config,
             const std::function<void()>& on_mounted) {
  const std::unique_ptr<fuse::Session> session = TRY(fuse::Session::prepare(mount));
  config.path = mount.source;
  config.purpose = "mounted on " + mount.mountpoint;
  config.on_locked = [&](const volume::Folder& folder) {
    return start_log(arguments, mount, folder);
  };
  auto volume = TRY(volume::Volume::open(config));
  if (::chdir("/") != 0) return fail_errno(errno, "cannot change to /");
  const Status served = serve_volume(arguments, *session, *volume, mount.mountpoint, on_mounted);
  TRY(volume::Volume::close(std::move(volume)));
  TRY(served);
  log::info("unmounted; everything is durable");
  return {};
}

Status run(const Arguments& arguments) {
  const std::string& mountpoint = arguments["MOUNTPOINT"];
  const std::optional<int> given = fuse::given_connection(mountpoint);
  const fuse::MountOptions mount{fuse::resolve_path(arguments["STORE"]),
                                 given ? mountpoint : fuse::resolve_path(mountpoint),
                                 arguments.all("--options"), is_read_only(arguments)};
  const volume::Config config = TRY(config_of(arguments));
  const std::optional<fuse::Mount> live = fuse::mount_of(mount.source);
  if (!live || fuse::daemon_has_died(*live)) {
    volume::Folder::wait_while_closing(
        mount.source, [] { tell("waiting for the store's last mount to finish writing"); });
  }
  if (!given) TRY(check_mountpoint(mount));
  if (arguments.is_on("--foreground")) return serve(arguments, mount, config, [] {});

  TRY(start_in_background(std::bind_front(serve, arguments, mount, config), given.value_or(-1)));
  // This waits for the mount's first answer.
  if (!fuse::daemon_has_died({mount.source, mount.mountpoint})) return {};
  return fail(Errc::io, "the daemon ended as soon as it had mounted; see its log");
}

}  // namespace

Command mount_command() {
  std::vector<Parameter> parameters = mount_parameters();
  parameters.push_back(config_option("A TOML file with any of these settings; flags win"));
  return {.name = "mount",
          .summary = "Mount a store, making it first if the folder is new or empty",
          .parameters = parameters,
          .run = run,
          .complete = complete_mount};
}

}  // namespace ckptfs::cli
