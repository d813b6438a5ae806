#include "handlers.h"

namespace ckptfs::control {

Result<Json> run_sync(const Context& context, const Json& request) {
  fs::LiveFilesystem& filesystem = context.volume.filesystem();
  TRY(flag(request, "closed_files_only") ? filesystem.sync() : filesystem.sync_open_files());
  return Json{{"durable", true}};
}

}  // namespace ckptfs::control
