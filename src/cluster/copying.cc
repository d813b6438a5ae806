#include "copying.h"

#include "ckptfs/remote/remote_packs.h"
#include "database_identity.h"

namespace ckptfs::cluster {
namespace {

constexpr size_t kRecordsAtOnce = 1024;

bool belongs_to_the_tree(const std::string& key) {
  return !is_of_membership(key) && key != database_identity_key() && remote::is_worth_copying(key);
}

Status write_each(kv::Reader& from, kv::Engine& to, uint64_t maker,
                  const std::function<void(kv::Transaction&, const kv::Row&)>& write) {
  for (kv::Range range = kv::all_keys();;) {
    const std::vector<kv::Row> batch = TRY(from.scan(range, kRecordsAtOnce));
    if (batch.empty()) return {};
    range.start_after(batch.back().key);
    TRY(to.transact([&](kv::Transaction& transaction) -> Status {
      TRY(check_maker(transaction, maker));
      for (const kv::Row& record : batch) {
        if (belongs_to_the_tree(record.key)) write(transaction, record);
      }
      return {};
    }));
  }
}

}  // namespace

Status copy_store(const remote::Source& source, kv::Engine& records, uint64_t maker,
                  remote::Connection& packs) {
  TRY(remote::copy_packs(source, [&](PackId id, Bytes pack) -> Status {
    TRY(check_maker(records, maker));
    return remote::replace_pack(packs, id, pack);
  }));
  TRY(write_each(records, records, maker, [](auto& writes, auto& old) { writes.remove(old.key); }));
  return write_each(source.records, records, maker,
                    [](auto& writes, auto& record) { writes.put(record.key, record.value); });
}

}  // namespace ckptfs::cluster
