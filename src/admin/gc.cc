#include "handlers.h"

namespace ckptfs::admin {

Result<Json> run_gc(const Context& context, const Json& request) {
  const bool dry_run = flag(request, "dry_run");
  if (!dry_run) TRY(context.volume.upgrade());  // Opening a closed store does not upgrade it.
  TRY(context.volume.free_garbage(context.progress));
  store::Store& store = context.volume.store();
  store::Collected collected;
  uint64_t delta_bytes = 0;
  bool lacked_space = false;
  if (!dry_run) {
    // Garbage goes first: it makes room, and is not worth a delta.
    collected = TRY(store.collect(false, context.progress));
    const Result<uint64_t> saved = context.volume.checkpoints().finish_deltas(context.progress);
    lacked_space = saved.is(Errc::no_space);
    if (!lacked_space) delta_bytes = TRY(saved);
  }
  collected += TRY(store.collect(dry_run, context.progress));
  const bool drops_kept = flag(request, "drop_kept");
  const auto inspector = store.inspector();
  const uint64_t set_aside = TRY(inspector->retired_totals(store::Retired::set_aside)).bytes;
  const uint64_t kept = set_aside + TRY(inspector->retired_totals(store::Retired::freed)).bytes;
  if (drops_kept && !dry_run) TRY(store.remove_retired(context.progress));
  // A backup that cannot be renewed shows in status.
  if (!dry_run && context.volume.database() != nullptr)
    (void)context.volume.database()->renew_backup();
  return Json{{"dry_run", dry_run},
              {"delta_saved_bytes", delta_bytes},
              {"deltas_lacked_space", lacked_space},
              {"freed_bytes", collected.freed_bytes},
              {"removed_packs", collected.removed_packs},
              {"rewritten_bytes", collected.rewritten_bytes},
              {"kept_bytes", drops_kept ? 0 : kept},
              {"dropped_bytes", drops_kept ? kept : 0}};
}

}  // namespace ckptfs::admin
