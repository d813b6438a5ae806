#include "ckptfs/control/mounts.h"
#include "ckptfs/fs/volume.h"
#include "command.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  const std::string path = control::resolve_path(arguments["STORE"]);
  auto folder = TRY(store::Folder::open(system_disk(), path, store::Folder::Want::fresh));
  TRY(fs::Volume::close(
      TRY(fs::Volume::open(system_disk(), std::move(folder), "open for init", {}))));
  tell("made a store in " + path);
  return {};
}

}  // namespace

Command init_command() {
  return {"init", "Make a store", {positional("STORE", "A new or empty folder")}, run};
}

}  // namespace ckptfs::cli
