#include "handlers.h"

namespace ckptfs::control {

Result<Json> run_sync(const Context& context, const Json& request) {
  fs::LiveFilesystem& filesystem = context.volume.filesystem();
  size_t overwrites = 0;
  if (flag(request, "closed_files_only")) {
    TRY(filesystem.sync());
  } else {
    overwrites = TRY(filesystem.sync_open_files());
  }
  return Json{{"durable", overwrites == 0}, {"unfinished_overwrites", overwrites}};
}

}  // namespace ckptfs::control
