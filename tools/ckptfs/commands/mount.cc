#include "mount_settings.h"
#include "mounting.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  TRY(mount_store(arguments));
  return {};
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
