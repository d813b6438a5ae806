#include "handlers.h"

namespace ckptfs::admin {

Result<Json> run_sync(const Context& context, const Json& request) {
  fs::LiveFilesystem& filesystem = context.volume.filesystem();
  remote::Replica* const replica = context.volume.replica();
  const bool remote = flag(request, "remote") && context.volume.shared() == nullptr;
  if (remote && replica == nullptr) {
    return fail(Errc::invalid, "this store has no bucket; ckptfs init --blobs makes one that has");
  }
  const size_t overwrites = TRY(filesystem.sync_open_files());
  if (remote) TRY(replica->wait_for_uploads(context.progress));
  return Json{{"durable", overwrites == 0}, {"unfinished_overwrites", overwrites}};
}

// Most of the waiting, while there is still a mount to show progress through.
Result<Json> run_prepare_unmount(const Context& context, const Json& request) {
  remote::Replica* const replica = context.volume.replica();
  const bool wait = !flag(request, "no_wait");
  if (replica != nullptr) replica->leave_uploads(!wait);
  if (flag(request, "called_off")) return Json::object();
  TRY(context.volume.filesystem().sync());
  if (replica != nullptr && wait) TRY(replica->wait_for_uploads(context.progress));
  return Json{{"backlog_bytes", replica != nullptr ? replica->state().backlog_bytes : 0}};
}

}  // namespace ckptfs::admin
