#include <sstream>

#include "background.h"
#include "bucket_options.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/memory_limit.h"
#include "ckptfs/base/units.h"
#include "ckptfs/control/mounts.h"
#include "ckptfs/control/server.h"
#include "ckptfs/fuse/session.h"
#include "command.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

// An eighth of the memory that this process may use, within these bounds.
constexpr uint64_t kSmallestDefaultBuffer = 32 * kMiB;
constexpr uint64_t kLargestDefaultBuffer = 16 * kGiB;

constexpr std::chrono::days kDefaultScrubInterval{7};

Status validate_buffer(const std::string& text) {
  if (TRY(parse_size(text)) >= store::kMinBufferSize) return {};
  return fail(Errc::invalid, "it must be at least {}", format_size(store::kMinBufferSize));
}

Status validate_cache_size(const std::string& text) {
  if (TRY(parse_size(text)) >= remote::kMinCacheSize) return {};
  return fail(Errc::invalid, "it must be at least {}", format_size(remote::kMinCacheSize));
}

Status validate_lease(const std::string& text) {
  if (const uint64_t seconds = TRY(parse_duration(text)); seconds >= 1 && seconds <= 3600)
    return {};
  return fail(Errc::invalid, "it must be from 1s to 1h");
}

Status validate_durability(const std::string& text) {
  if (text == "ordered" || text == "close") return {};
  return fail(Errc::invalid, "'{}' is neither ordered nor close", printable(text));
}

bool is_read_only(const std::vector<std::string>& options) {
  bool read_only = false;
  for (const std::string& list : options) {
    std::istringstream stream(list);
    for (std::string option; std::getline(stream, option, ',');) {
      read_only = option == "ro" || (read_only && option != "rw");
    }
  }
  return read_only;
}

Result<fs::Volume::Settings> settings_of(const Arguments& arguments) {
  fs::Volume::Settings settings{.bucket = TRY(bucket_options_of(arguments))};
  settings.store.collect_in_background = settings.bucket.uploads =
      settings.sharing.membership.may_lead = !is_read_only(arguments.all("-o"));
  const uint64_t memory = memory_limit();
  settings.store.buffer_size =
      std::clamp(memory / 8, kSmallestDefaultBuffer, kLargestDefaultBuffer);
  if (arguments.has("--buffer"))
    settings.store.buffer_size = TRY(parse_size(arguments["--buffer"]));
  if (settings.store.buffer_size >= memory) {
    return fail(Errc::invalid, "a buffer of {} does not fit in the {} of memory available here",
                format_size(settings.store.buffer_size), format_size(memory));
  }
  if (arguments.has("--durability") && arguments["--durability"] == "close") {
    settings.filesystem.durability = fs::Durability::close;
  }
  if (arguments.has("--scrub-every")) {
    const uint64_t seconds = TRY(parse_duration(arguments["--scrub-every"]));
    settings.store.scrub_interval = std::chrono::seconds(std::min<uint64_t>(seconds, INT32_MAX));
  }
  if (arguments.has("--lease")) {
    settings.sharing.membership.lease =
        std::chrono::seconds(TRY(parse_duration(arguments["--lease"])));
  }
  settings.filesystem.strict_posix = arguments.has("--strict-posix");
  return settings;
}

Status check_mountpoint(const fuse::MountOptions& mount) {
  if (control::is_within(mount.source, mount.mountpoint) ||
      control::is_within(mount.mountpoint, mount.source)) {
    return fail(Errc::invalid,
                "the store {} and the mountpoint {} must not lie one inside the other",
                mount.source, mount.mountpoint);
  }
  const std::optional<control::Mount> old = control::mount_holding(mount.mountpoint);
  if (old && old->mountpoint == mount.mountpoint) {
    if (!control::daemon_has_died(*old)) {
      return fail(Errc::busy, "{} is in use: the store {} is mounted there", old->mountpoint,
                  old->store);
    }
    tell("clearing the mount that a dead daemon left on " + mount.mountpoint);
    TRY(control::unmount(*old, /*lazy=*/true));
  }
  const auto names = system_disk().list(mount.mountpoint);
  if (names.is(Errc::not_found)) {
    return fail(Errc::not_found, "the mountpoint {} does not exist; create it first",
                mount.mountpoint);
  }
  if (names.is(Errc::not_directory)) {
    return fail(Errc::not_directory, "the mountpoint {} is not a directory", mount.mountpoint);
  }
  if (!TRY(names).empty()) tell(mount.mountpoint + " is not empty; the mount hides what it holds");
  return {};
}

Status serve(const Arguments& arguments, const fuse::MountOptions& mount,
             fs::Volume::Settings settings, const std::function<void()>& on_mounted) {
  const std::unique_ptr<fuse::Session> session = TRY(fuse::Session::prepare(mount));
  auto folder = TRY(store::Folder::open(system_disk(), mount.source, store::Folder::Want::either));
  if (!arguments.has("--foreground")) TRY(log::to_file(folder.log_path()));
  if (arguments.has("--lease") && !folder.is_shared()) {
    return fail(Errc::invalid, "--lease is for a shared store, which ckptfs init --meta makes");
  }
  // It would download the whole bucket.
  if (!arguments.has("--scrub-every") && !folder.has_bucket())
    settings.store.scrub_interval = kDefaultScrubInterval;
  auto volume = TRY(fs::Volume::open(system_disk(), std::move(folder),
                                     "mounted on " + mount.mountpoint, settings));
  if (::chdir("/") != 0) return fail_errno(errno, "cannot change to /");

  const bool read_only = is_read_only(mount.options);
  const auto stop_waiting = [&] { volume->stop_waiting(); };
  Status served;
  {
    history::History history(*volume,
                             {.background = !read_only, .deltas = !arguments.has("--no-deltas")});
    control::Server server(*volume, history, read_only);
    const auto announce = [&] {
      log::info("mounted {} on {}, with a buffer of {}", mount.source, mount.mountpoint,
                format_size(settings.store.buffer_size));
      on_mounted();
    };
    served = session->run(history.filesystem(), server, announce, stop_waiting);
    stop_waiting();
  }
  TRY(fs::Volume::close(std::move(volume)));
  TRY(served);
  log::info("unmounted; everything is durable");
  return {};
}

Status run(const Arguments& arguments) {
  const fuse::MountOptions mount{control::resolve_path(arguments["STORE"]),
                                 control::resolve_path(arguments["MOUNTPOINT"]),
                                 arguments.all("-o")};
  const fs::Volume::Settings settings = TRY(settings_of(arguments));
  TRY(check_mountpoint(mount));
  if (arguments.has("--foreground")) return serve(arguments, mount, settings, [] {});

  TRY(start_in_background(std::bind_front(serve, arguments, mount, settings)));
  // This waits for the mount's first answer.
  if (!control::daemon_has_died({mount.source, mount.mountpoint})) return {};
  return fail(Errc::io, "the daemon ended as soon as it had mounted; see {}/log", mount.source);
}

}  // namespace

Command mount_command() {
  using Kind = Parameter::Kind;
  return {
      "mount",
      "Mount a store, making it first if the folder is new or empty",
      {store_folder("The store's folder"),
       positional("MOUNTPOINT", "An existing directory"),
       flag("--foreground", "Stay attached, and log to stderr rather than to STORE/log"),
       {Kind::option, "--buffer", "Memory for written bytes (default: an eighth of RAM)", "SIZE",
        validate_buffer},
       {Kind::option, "--durability", "With close, close() waits as fsync() does", "ordered|close",
        validate_durability},
       flag("--strict-posix",
            "Do not put back a file whose writer was killed while overwriting it"),
       flag("--no-deltas", "Do not store older checkpoints as differences from newer ones"),
       {Kind::option, "--scrub-every",
        "Look for rot this often (0 for never; default: 7d, or 0 with a bucket)", "DURATION",
        validate_duration},
       {Kind::option, "--cache-size",
        "Local disk for a bucket's packs (default: half of what is free)", "SIZE",
        validate_cache_size},
       {Kind::option, "--lease", "How long other mounts wait for this one (default: 30s)",
        "DURATION", validate_lease},
       key_file_option(),
       instance_credentials_flag(),
       {Kind::repeated_option, "-o", "FUSE mount options, such as allow_other or ro", "OPTIONS"}},
      run};
}

}  // namespace ckptfs::cli
