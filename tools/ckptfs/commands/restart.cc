#include <thread>

#include "ask.h"
#include "mount_settings.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  const std::string& path = arguments["PATH"];
  const Json old = TRY(ask_mount(path, {{"command", "restart"}}, "restarting"));
  // The old daemon refuses commands as busy once it has begun to leave.
  Json status;
  while ((status = TRY(ask_mount(path, {{"command", "status"}}, "restarting")))["pid"] ==
         old["pid"])
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (status["last_crash"].is_string()) {
    return fail(Errc::io, "the mount goes on with version {}, but {}", status.value("version", ""),
                status.value("last_crash", ""));
  }
  tell(fmt::format("version {} has taken over, as process {}", status.value("version", ""),
                   status.value("pid", 0)));
  return {};
}

Result<Arguments> complete(const Arguments& given) {
  Arguments::Values values = given.values();
  if (given.has("MOUNTPOINT")) values["PATH"] = values["MOUNTPOINT"];
  if (!given.has("MOUNTPOINT") && !given.has("--config"))
    return fail(Errc::invalid, "MOUNTPOINT is required, or --config FILE");
  return complete_path(Arguments(std::move(values)));
}

}  // namespace

Command restart_command() {
  return {.name = "restart",
          .summary = "Hand a mount over to the installed program, while its jobs go on",
          .parameters = {optional_positional("MOUNTPOINT", "Where the store is mounted"),
                         config_option("The mount's config file, in place of MOUNTPOINT")},
          .run = run,
          .complete = complete};
}

}  // namespace ckptfs::cli
