#include "handlers.h"

namespace ckptfs::admin {

Result<Json> run_sync(const Context& context, const Json& request) {
  const size_t overwrites = TRY(context.volume.live().sync_open_files());
  context.volume.store().trim_spool();
  if (flag(request, "remote")) TRY(context.volume.wait_for_uploads(context.progress));
  return Json{{"durable", overwrites == 0}, {"unfinished_overwrites", overwrites}};
}

// Does most of an unmount's waiting while the mount still exists to report progress.
Result<Json> run_prepare_unmount(const Context& context, const Json& request) {
  volume::Volume& volume = context.volume;
  const bool wait = !flag(request, "no_wait");
  volume.leave_uploads(!wait);
  if (flag(request, "called_off")) return Json::object();
  TRY(context.volume.live().sync());
  if (wait && volume.folder().has_bucket() && !context.read_only)
    TRY(volume.wait_for_uploads(context.progress, flag(request, "gives_up")));
  return Json{{"backlog_bytes", volume.status().backlog_bytes()}};
}

}  // namespace ckptfs::admin
