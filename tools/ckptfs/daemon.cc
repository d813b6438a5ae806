#include "daemon.h"

#include <filesystem>

#include "ckptfs/base/log.h"
#include "ckptfs/base/memory_limit.h"
#include "ckptfs/base/text.h"
#include "ckptfs/base/wire.h"
#include "ckptfs/fuse/mounts.h"
#include "memory_plan.h"
#include "mount_settings.h"

namespace ckptfs::cli {
namespace {

constexpr uint64_t kDefaultGraceSeconds = 120;
constexpr uint64_t kLongestGraceSeconds = INT32_MAX;

Result<service::DaemonSettings> read_settings(std::string_view encoded) {
  Arguments::Values values;
  WireReader in(encoded);
  while (in.ok() && !in.finished()) {
    const std::string name(in.text());
    values[name].emplace_back(in.text());
  }
  if (!in.ok()) return fail(Errc::invalid, "the mount's settings are too long");
  return settings_of(Arguments(std::move(values)));
}

}  // namespace

Result<service::DaemonSettings> settings_of(const Arguments& arguments) {
  const uint64_t grace =
      arguments.has("--grace") ? TRY(parse_duration(arguments["--grace"])) : kDefaultGraceSeconds;
  service::DaemonSettings settings{
      .session = {mount_options_of(arguments)},
      .volume = TRY(config_of(arguments)),
      .metrics = arguments.has("--metrics") ? arguments["--metrics"] : "",
      .grace = std::chrono::seconds(std::min(grace, kLongestGraceSeconds)),
      .is_owned = arguments.has(kOwner),
      .is_detached = !arguments.is_on("--foreground"),
      .version = CKPTFS_VERSION};
  plan_memory(memory_limit(), settings);
  settings.volume.path = arguments["STORE"];
  settings.volume.purpose = "mounted on " + arguments["MOUNTPOINT"];
  settings.volume.on_locked = [arguments](const volume::Folder&) { return start_log(arguments); };
  return settings;
}

std::string encode_arguments(const Arguments& arguments) {
  WireWriter out;
  for (const auto& [name, values] : arguments.values()) {
    for (const std::string& value : values) out.text(name).text(value);
  }
  return out.take();
}

fuse::MountOptions mount_options_of(const Arguments& arguments) {
  return {arguments["STORE"], arguments["MOUNTPOINT"], arguments.all("--options"),
          is_read_only(arguments)};
}

Status start_log(const Arguments& arguments) {
  if (!arguments.has("--log"))
    return arguments.is_on("--foreground")
               ? Status()
               : log::to_file(volume::Folder::log_path_of(arguments["STORE"]));
  const std::string& path = arguments["--log"];
  if (path == "journal") return log::to_journal();
  // Rotation renames the log, so it must be a plain file.
  std::error_code absent;
  if (is_within(path, arguments["MOUNTPOINT"]) || std::filesystem::is_other(path, absent))
    return fail(Errc::invalid, "the log must be a plain file outside the mount, unlike {}", path);
  return log::to_file(path);
}

int run_as_daemon(const std::vector<std::string>& arguments) {
  return service::run_daemon(arguments, read_settings);
}

}  // namespace ckptfs::cli
