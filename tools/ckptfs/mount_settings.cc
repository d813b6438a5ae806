#include "mount_settings.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "bucket_options.h"
#include "ckptfs/base/memory_limit.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/service/metrics.h"
#include "config_file.h"
#include "follower_folder.h"
#include "spelling.h"

namespace ckptfs::cli {
namespace {

using Kind = Parameter::Kind;

// The default buffer is an eighth of the usable memory, within these bounds.
constexpr uint64_t kSmallestDefaultBuffer = 32 * kMiB;
constexpr uint64_t kLargestDefaultBuffer = 16 * kGiB;

Status validate_buffer(const std::string& text) {
  if (TRY(parse_size(text)) >= store::kMinBufferSize) return {};
  return fail(Errc::invalid, "it must be at least {}", format_size(store::kMinBufferSize));
}

Status validate_cache_size(const std::string& text) {
  if (TRY(parse_size(text)) >= remote::kMinCacheSize) return {};
  return fail(Errc::invalid, "it must be at least {}", format_size(remote::kMinCacheSize));
}

Status validate_max_size(const std::string& text) {
  if (TRY(parse_size(text)) >= volume::kLeastMaxSize) return {};
  return fail(Errc::invalid, "it must be at least {}", format_size(volume::kLeastMaxSize));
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

Status validate_metrics(const std::string& text) {
  TRY(service::parse_listen_address(text));
  return {};
}

// These options are for mount(8) or systemd, or concern access times, which reads never change.
bool means_nothing_here(const std::string& name) {
  static const std::set<std::string> kNames = {
      "",         "_netdev", "atime",       "auto",     "comment",    "defaults", "diratime",
      "group",    "noauto",  "nodiratime",  "nofail",   "norelatime", "nouser",   "owner",
      "relatime", "user",    "strictatime", "lazytime", "nolazytime", "users"};
  return kNames.contains(name) || name.starts_with("x-") || name.starts_with("X-");
}

// Rejects a near miss of a known option. Other unknown names are left for libfuse to judge.
Status check_spelling(const std::string& name, const std::vector<Parameter>& parameters) {
  std::vector<std::string> names = {"allow_other",
                                    "allow_root",
                                    "async",
                                    "auto_unmount",
                                    "context",
                                    "debug",
                                    "default_permissions",
                                    "defcontext",
                                    "dev",
                                    "dirsync",
                                    "exec",
                                    "fscontext",
                                    "fsname",
                                    "max_read",
                                    "noatime",
                                    "nodev",
                                    "noexec",
                                    "nosuid",
                                    "ro",
                                    "rootcontext",
                                    "rw",
                                    "subtype",
                                    "suid",
                                    "sync"};
  if (std::ranges::count(names, name) > 0) return {};
  names.insert(names.end(), {"_netdev", "nofail"});
  for (const Parameter& own : parameters) {
    if (!own.is_positional() && own.kind != Kind::repeated_option)
      names.push_back(setting_name(own));
  }
  const std::string hint = suggestion(name, names);
  return hint.empty() ? Status() : fail(Errc::invalid, "there is no option '{}'{}", name, hint);
}

// Moves ckptfs's own settings out of --options, unless they are given already.
Status lift_options(Arguments::Values& values, const std::vector<Parameter>& parameters) {
  std::vector<std::string> for_the_kernel;
  Arguments::Values lifted;
  for (const std::string& list : values["--options"]) {
    std::istringstream stream(list);
    std::string rest;
    for (std::string option; std::getline(stream, option, ',');) {
      const std::string name = option.substr(0, option.find('='));
      const Parameter* const own = find_setting(parameters, name);
      if (own != nullptr && own->kind != Kind::repeated_option && !own->is_positional()) {
        const char* const bare = own->kind == Kind::flag ? "true" : "";
        const std::string value = option == name ? bare : option.substr(name.size() + 1);
        if (const Status valid = check_value(*own, value); !valid)
          return fail(Errc::invalid, "the option {}: {}", name, valid.error().message);
        lifted[own->name] = {value};
      } else if (name == "remount") {
        return fail(Errc::invalid, "a mount cannot be changed in place; unmount and mount again");
      } else if (!means_nothing_here(name)) {
        TRY(check_spelling(name, parameters));
        rest += (rest.empty() ? "" : ",") + option;
      }
    }
    if (!rest.empty()) for_the_kernel.push_back(rest);
  }
  values["--options"] = for_the_kernel;
  values.merge(lifted);
  return {};
}

Result<Arguments::Values> read_mount_config(const std::string& path) {
  Arguments::Values values = TRY(read_config(path, mount_parameters()));
  if (const Status lifted = lift_options(values, mount_parameters()); !lifted)
    return fail(Errc::invalid, "{}: {}", path, lifted.error().message);
  return values;
}

}  // namespace

std::vector<Parameter> mount_parameters() {
  return {
      {Kind::optional_positional, "STORE",
       "The store's folder, or a bucket's URL to follow its writer, read-only", "",
       [](const std::string& text) {
         return is_url(text) ? blobs_option().validate(text) : Status();
       }},
      optional_positional("MOUNTPOINT", "An existing directory, or /dev/fd/N"),
      {Kind::flag, "--foreground", "Stay attached, and log to stderr", "", {}, "-f"},
      {Kind::option, "--buffer", "Memory for written bytes (default: an eighth of RAM)", "SIZE",
       validate_buffer},
      {Kind::option, "--max-size", "The most that a local store may take of its disk", "SIZE",
       validate_max_size},
      {Kind::option, "--durability", "With close, close() waits as fsync() does", "ordered|close",
       validate_durability},
      {Kind::option, "--auto-heal", "Undo a failed save once its writers are gone (default: on)",
       "on|off", validate_switch},
      {Kind::option, "--grace",
       "How long to wait for writing processes after SIGTERM (default: 2m)", "DURATION",
       validate_duration},
      flag("--no-create", "Fail if there is no store; always so with --config or fstab"),
      flag("--strict-posix", "Do not put back a killed writer's file, nor heal unasked"),
      flag("--no-deltas", "Do not store older checkpoints as differences from newer ones"),
      {Kind::option, "--scrub-every",
       "Look for rot this often (default: 7d, or never with a bucket)", "DURATION",
       validate_duration},
      {Kind::option, "--cache-size",
       "Local disk for a bucket's packs (default: half of what is free)", "SIZE",
       validate_cache_size},
      {Kind::option, "--cache-dir", "Where a follower keeps its cache (default: ~/.cache)", "DIR"},
      {Kind::option, "--lease", "How long other mounts wait for this one (default: 30s)",
       "DURATION", validate_lease},
      {Kind::option, "--keep-freed",
       "How long a bucket keeps freed packs (default: 1h, or 1d if shared)", "DURATION",
       validate_duration},
      key_file_option(),
      instance_credentials_flag(),
      {Kind::option, "--log", "Where messages go (default: STORE/log)", "FILE|journal"},
      {Kind::option, "--metrics", "Serve Prometheus metrics here; a bare port is on loopback",
       "ADDRESS", validate_metrics},
      {Kind::repeated_option,
       "--options",
       "Mount options, such as allow_other or ro",
       "OPTIONS",
       {},
       "-o"}};
}

Parameter config_option(std::string help) {
  return {Kind::option, "--config", std::move(help), "FILE"};
}

Result<Arguments> complete_mount(const Arguments& given) {
  std::vector<Parameter> parameters = mount_parameters();
  parameters.push_back(config_option(""));
  Arguments::Values values = given.values();
  TRY(lift_options(values, parameters));
  if (values.contains("--config")) {
    if (given.has("STORE") && !given.has("MOUNTPOINT"))
      return fail(Errc::invalid,
                  "give both STORE and MOUNTPOINT, or leave both to the config file");
    Arguments::Values configured = TRY(read_mount_config(values["--config"].back()));
    // The kernel goes by the last of two options that disagree.
    std::vector<std::string>& options = values["--options"];
    options.insert(options.begin(), configured["--options"].begin(), configured["--options"].end());
    values.merge(configured);
    values["--no-create"] = {"true"};  // At boot, an empty folder means that a disk is missing.
  }
  if (values.contains("STORE") && values.contains("MOUNTPOINT")) return Arguments(values);
  if (!values.contains("--config"))
    return fail(Errc::invalid, "STORE and MOUNTPOINT are required, or --config FILE");
  return fail(Errc::invalid, "{} needs a line {} = \"PATH\"", values["--config"].back(),
              values.contains("STORE") ? "mountpoint" : "store");
}

Result<Arguments> complete_path(const Arguments& given) {
  if (!given.has("--config")) return given;
  Arguments::Values values = TRY(read_mount_config(given["--config"]));
  if (!values.contains("STORE"))
    return fail(Errc::invalid, "{} needs a line store = \"PATH\"", given["--config"]);
  const std::string store = fuse::resolve_path(values["STORE"].back());
  const std::optional<fuse::Mount> mount = fuse::mount_of(store);
  values["PATH"] = {mount ? mount->mountpoint : store};
  if (is_url(values["STORE"].back()) && values.contains("MOUNTPOINT"))
    values["PATH"] = values["MOUNTPOINT"];
  for (const auto& [name, value] : given.values()) values[name] = value;
  return Arguments(values);
}

bool is_read_only(const Arguments& arguments) {
  bool read_only = false;
  for (const std::string& list : arguments.all("--options")) {
    std::istringstream stream(list);
    for (std::string option; std::getline(stream, option, ',');) {
      read_only = option == "ro" || (read_only && option != "rw");
    }
  }
  return read_only;
}

Result<volume::Config> config_of(const Arguments& arguments) {
  volume::Config config{
      .mounted = true, .bucket = TRY(bucket_options_of(arguments)), .restores_database = true};
  if (arguments.has(kFollowedUrl)) config.bucket.start = remote::Start::follow;
  if (arguments.is_on("--no-create")) config.want = volume::Folder::Want::existing;
  config.upgrade = config.history.background = config.store.collect_in_background =
      config.bucket.uploads = config.sharing.membership.may_lead = !is_read_only(arguments);
  const uint64_t memory = memory_limit();
  config.store.buffer_size = std::clamp(memory / 8, kSmallestDefaultBuffer, kLargestDefaultBuffer);
  if (arguments.has("--buffer")) config.store.buffer_size = TRY(parse_size(arguments["--buffer"]));
  if (config.store.buffer_size >= memory) {
    return fail(Errc::invalid,
                "a buffer of {} does not fit in the {} of memory available here; lower --buffer",
                format_size(config.store.buffer_size), format_size(memory));
  }
  if (arguments.has("--durability") && arguments["--durability"] == "close") {
    config.filesystem.durability = fs::Durability::close;
  }
  if (arguments.has("--scrub-every")) {
    const uint64_t seconds = TRY(parse_duration(arguments["--scrub-every"]));
    config.scrub_interval =
        std::chrono::seconds(seconds == kNoLimit ? 0 : std::min<uint64_t>(seconds, INT32_MAX));
  }
  if (arguments.has("--max-size")) config.max_size = TRY(parse_size(arguments["--max-size"]));
  if (arguments.has("--lease")) {
    config.lease = std::chrono::seconds(TRY(parse_duration(arguments["--lease"])));
  }
  if (arguments.has("--keep-freed")) {
    config.keep_freed = std::chrono::seconds(
        std::min<uint64_t>(TRY(parse_duration(arguments["--keep-freed"])), INT32_MAX));
  }
  config.filesystem.strict_posix = arguments.is_on("--strict-posix");
  config.deltas = !arguments.is_on("--no-deltas");
  config.auto_heal = !config.filesystem.strict_posix &&
                     (!arguments.has("--auto-heal") || TRY(parse_switch(arguments["--auto-heal"])));
  return config;
}

}  // namespace ckptfs::cli
