#include "strays.h"

#include "ckptfs/kv/tables.h"
#include "ckptfs/store/packs.h"

namespace ckptfs::remote {

Status free_strays(blob::Bucket& bucket, Outbox& outbox, PackId first_usable) {
  std::vector<std::string> keys;
  for (const std::string& name : TRY(bucket.list(kPackFolder))) {
    const std::optional<PackId> id = store::pack_named(name);
    if (!id || *id >= first_usable) continue;
    std::string key = key_of(kv::Table::pack, *id);
    if (!TRY(outbox.get(key))) keys.push_back(std::move(key));
  }
  return outbox.transact([&](kv::Transaction& transaction) -> Status {
    for (const std::string& key : keys) transaction.remove(key);
    return {};
  });
}

}  // namespace ckptfs::remote
