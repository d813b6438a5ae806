#include "copying.h"

#include <deque>
#include <future>

#include "ckptfs/kv/tables.h"
#include "ckptfs/remote/remote_packs.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/store/packs.h"
#include "database_identity.h"

namespace ckptfs::cluster {
namespace {

constexpr size_t kRecordsAtOnce = 1024;
constexpr size_t kPacksAtOnce = 4;

bool belongs_to_the_tree(const std::string& key) {
  return !is_of_membership(key) && key != database_identity_key() && !remote::is_local(key) &&
         !key.starts_with(static_cast<char>(kv::Table::retired_pack));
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

Status copy_pack(const Source& source, kv::Engine& records, uint64_t maker,
                 remote::Connection& target, PackId id, uint64_t size) {
  Buffer memory;

  const Bytes pack = TRY(source.packs.get(id, 0, size, memory));
  TRY(check_maker(records, maker));
  TRY(remote::replace_pack(target, id, pack));
  source.progress.done_bytes += size;
  return {};
}

}  // namespace

Status copy_store(const Source& source, kv::Engine& records, uint64_t maker,
                  remote::Connection& packs) {
  TRY(store::for_each_pack_size(source.records, [&](PackId, uint64_t size) -> Status {
    source.progress.total_bytes += size;
    return {};
  }));
  std::deque<std::future<Status>> copies;
  const auto wait_until_at_most = [&](size_t count) -> Status {
    for (; copies.size() > count; copies.pop_front()) TRY(copies.front().get());
    return {};
  };
  TRY(store::for_each_pack_size(source.records, [&](PackId id, uint64_t size) -> Status {
    TRY(wait_until_at_most(kPacksAtOnce - 1));
    copies.push_back(std::async(std::launch::async, [&, id, size] {
      return copy_pack(source, records, maker, packs, id, size);
    }));
    return {};
  }));
  TRY(wait_until_at_most(0));
  TRY(write_each(records, records, maker, [](auto& writes, auto& old) { writes.remove(old.key); }));
  return write_each(source.records, records, maker,
                    [](auto& writes, auto& record) { writes.put(record.key, record.value); });
}

}  // namespace ckptfs::cluster
