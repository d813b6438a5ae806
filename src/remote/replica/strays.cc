#include "strays.h"

#include "ckptfs/kv/tables.h"
#include "ckptfs/store/packs.h"

namespace ckptfs::remote {

Status set_strays_aside(blob::Bucket& bucket, Outbox& outbox, PackId first_usable,
                        const std::function<bool(PackId)>& is_being_removed) {
  for (const PackId id : store::packs_named(TRY(bucket.list(kPackFolder)))) {
    if (id >= first_usable || TRY(store::recorded_size(outbox, id)) || is_being_removed(id))
      continue;
    const Result<uint64_t> size = bucket.size(kPackFolder + store::pack_name(id));
    if (!size.is(Errc::not_found)) TRY(store::set_pack_aside(outbox, id, TRY(size)));
  }
  return {};
}

}  // namespace ckptfs::remote
