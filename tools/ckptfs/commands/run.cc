#include <fcntl.h>

#include <filesystem>

#include "bucket_options.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/text.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/service/supervisor.h"
#include "daemon.h"
#include "host_defaults.h"
#include "listings.h"
#include "mount_settings.h"
#include "mounting.h"
#include "run/job.h"
#include "run/signals.h"
#include "writable_store.h"

namespace ckptfs::cli {
namespace {

namespace stdfs = std::filesystem;

// Such as a process substitution's, or an MPI launcher's.
std::vector<int> inherited_descriptors() {
  std::vector<int> all = open_descriptors();
  std::erase_if(all, [](int fd) { return ::fcntl(fd, F_GETFD) != 0; });
  return all;
}

Result<Arguments> prepare_folders(const Arguments& given) {
  fuse::abort_if_stuck(given["MOUNTPOINT"]);
  const std::string directory = fuse::resolve_path(given["MOUNTPOINT"]);
  if (volume::Folder::features_of(system_disk(), directory))
    return fail(Errc::invalid, "{} is a store; the order is ckptfs run STORE DIR", directory);
  Arguments::Values values = given.values();
  values["STORE"] = {TRY(have_store(given))};
  values.erase("--cache-dir");
  wait_for_last_user(values["STORE"].back());
  TRY(clear_mountpoint(values["STORE"].back(), directory));
  if (std::error_code problem; !stdfs::create_directories(directory, problem) && problem)
    return fail_errno(problem.value(), "cannot make the directory " + directory);
  service::release_mountpoint(directory);
  return with_full_paths(Arguments(std::move(values)));
}

// Null if the job has to do without one.
Result<std::unique_ptr<Site>> try_to_mount(const Arguments& arguments) {
  const std::string& directory = arguments["MOUNTPOINT"];
  const auto do_without = [](std::string_view why) {
    tell(fmt::format("working without a mount, since FUSE cannot be used: {}", why));
    return nullptr;
  };
  if (const Status usable = service::try_mounting(directory); !usable) {
    const std::string& message = usable.error().message;
    return do_without(message.substr(0, message.find(';')));
  }
  const bool is_writable = !is_read_only(arguments);
  if (std::error_code ignored; is_writable && !stdfs::is_empty(directory, ignored))
    TRY(take_in_mountpoint(arguments, /*uploads=*/false));
  auto site = TRY(mounted_site(arguments));
  if (!is_writable || ::access(directory.c_str(), W_OK) == 0) return site;
  TRY(site->finish(Ending::success));
  return do_without("the store's files belong to another user id");
}

Result<std::unique_ptr<Site>> open_site(const Arguments& arguments) {
  if (!arguments.is_on("--no-mount")) {
    if (auto site = TRY(try_to_mount(arguments))) return site;
  }
  if (is_read_only(arguments)) return fail(Errc::invalid, "-o ro needs a mount");
  if (const std::string& directory = arguments["MOUNTPOINT"];
      ::access(directory.c_str(), R_OK | W_OK | X_OK) != 0)
    return fail_errno(errno, "cannot work in " + directory);
  return plain_site(arguments);
}

Status heal(Site& site) {
  const Json status = TRY(site.ask({{"command", "status"}}, "healing"));
  if (status["auto_heal"]["on"] != true) return {};
  const Json healed = TRY(site.ask({{"command", "heal"}}, "healing"));
  for (const Json& actions : {status["auto_heal"]["actions"], healed["actions"]}) {
    for (const Json& one : actions) {
      if (one["action"] == "left") continue;
      const std::string path = one["path"];
      tell(fmt::format("{} {}: {}", one["action"].get<std::string>(),
                       path.substr(path.starts_with('/') ? 1 : 0),
                       one["reason"].get<std::string>()));
    }
  }
  return {};
}

// Returns the path of the checkpoint to resume from, or nothing.
Result<std::string> get_ready(Site& site, const std::string& directory) {
  TRY(site.ask({{"command", "ls"}}, "healing"));  // A listing waits for auto-heal.
  TRY(heal(site));
  TRY(site.make_ready());
  const Json latest = TRY(site.ask({{"command", "latest"}}, "searching"));
  for (const Json& one : latest["passed_over"])
    tell(fmt::format("passing over {}, which is {}", one["path"].get<std::string>(),
                     state_text(one)));
  if (latest["path"].is_null()) return "";
  const std::string below = from_hex(latest["path"].get<std::string>());
  std::string path = below.empty() ? directory : directory + "/" + below;
  tell("the newest complete checkpoint is " + path);
  return path;
}

Result<int> run_or_fail_to_start(const Arguments& given) {
  ChildSetup setup{.kept = inherited_descriptors(), .environment = given_environment()};
  TRY(enter_phase(Phase::preparing));
  std::error_code problem;
  const stdfs::path here = stdfs::current_path(problem);
  const Arguments arguments = TRY(prepare_folders(given));
  const std::chrono::seconds grace = TRY(settings_of(arguments)).grace;
  const std::string& directory = arguments["MOUNTPOINT"];
  const std::unique_ptr<Site> site = TRY(open_site(arguments));
  Result<std::string> latest = get_ready(*site, directory);
  // The working directory may now be hidden by the mount.
  if (latest && is_within(here.string(), directory) && ::chdir(here.c_str()) != 0)
    latest = fail_errno(errno, "cannot change to " + here.string());
  if (!latest) {
    (void)site->finish(Ending::success);
    return Failure(latest.error());
  }
  setup.variables = {"CKPTFS_LATEST=" + *latest};
  const JobEnd end = run_job(given.all("COMMAND"), setup, *site, grace);
  const Status saved = site->finish(end.ending);
  if (saved) return end.exit_code;
  tell(fmt::format("the job exited with {}, but its last save is not safe: {}", end.exit_code,
                   saved.error().message));
  return kNotSafe;
}

Result<int> run(const Arguments& arguments) {
  const Result<int> code = run_or_fail_to_start(arguments);
  if (!code) tell("the job was not started: " + code.error().message);
  return code.value_or(kNotStarted);
}

Result<Arguments> complete(const Arguments& given) {
  Arguments::Values values = given.values();
  values["MOUNTPOINT"] = values["DIR"];
  values.erase("DIR");
  if (is_url(given["DIR"]))
    return fail(Errc::invalid, "DIR must be a local directory; the order is ckptfs run STORE DIR");
  Arguments arguments = TRY(complete_mount(Arguments(std::move(values))));
  if (arguments.is_on("--foreground")) return fail(Errc::invalid, "run has no foreground setting");
  return arguments;
}

}  // namespace

Command run_command() {
  std::vector<Parameter> parameters = {
      writable_store_parameter(),
      positional("DIR", "Where the job keeps its checkpoints; it is made if need be"),
      {Parameter::Kind::rest, "COMMAND", "After --: the job, with its arguments"},
      flag("--no-mount", "Work on a plain directory, even where FUSE can be used"),
      take_over_flag(),
      cache_dir_option()};
  for (const Parameter& parameter : mount_parameters()) {
    if (!parameter.is_positional() && parameter.name != "--foreground" &&
        parameter.name != "--cache-dir")
      parameters.push_back(parameter);
  }
  parameters.push_back(config_option("A mount's TOML file, for any of these settings; flags win"));
  return {.name = "run",
          .summary = "Run a job with its checkpoints in a store, with or without FUSE",
          .parameters = parameters,
          .complete = complete,
          .run_for_exit_code = run};
}

}  // namespace ckptfs::cli
