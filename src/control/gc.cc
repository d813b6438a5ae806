#include "handlers.h"

namespace ckptfs::control {

Result<Json> run_gc(const Context& context, const Json& request) {
  const bool dry_run = flag(request, "dry_run");
  TRY(context.history.free_garbage());
  TRY(context.volume.filesystem().sync());
  const store::Collected collected = TRY(context.volume.store().collect(dry_run, context.progress));
  return Json{{"dry_run", dry_run},
              {"freed_bytes", collected.freed_bytes},
              {"removed_packs", collected.removed_packs},
              {"rewritten_bytes", collected.rewritten_bytes}};
}

}  // namespace ckptfs::control
