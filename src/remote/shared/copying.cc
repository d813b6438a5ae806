#include "copying.h"

#include <deque>
#include <future>

#include "../log_format.h"
#include "ckptfs/store/packs.h"
#include "shared_packs.h"

namespace ckptfs::remote {
namespace {

constexpr size_t kRecordsAtOnce = 1024;
constexpr size_t kPacksAtOnce = 4;

bool belongs_to_the_tree(const std::string& key) {
  const auto table = static_cast<kv::Table>(key.front());
  return !kv::is_of_membership(key) && table != kv::Table::store && table != kv::Table::shipping &&
         table != kv::Table::outbox;
}

Status write_each(kv::Reader& from, kv::Engine& to,
                  const std::function<void(kv::Transaction&, const kv::Entry&)>& write) {
  for (kv::Range range{"", "\xff"};;) {
    const std::vector<kv::Entry> batch = TRY(from.scan(range, kRecordsAtOnce));
    if (batch.empty()) return {};
    range.start_after(batch.back().key);
    TRY(to.transact([&](kv::Transaction& transaction) -> Status {
      for (const kv::Entry& record : batch) {
        if (belongs_to_the_tree(record.key)) write(transaction, record);
      }
      return {};
    }));
  }
}

Status copy_pack(const Source& source, Connection& target, PackId id, uint64_t size) {
  Buffer memory;
  const std::string name = store::pack_name(id);
  const Bytes pack = TRY(source.packs.get(name, 0, size, memory));
  Status copied = upload_pack(target, name, pack);
  if (copied.is(Errc::exists)) {  // From an attempt that was cut off.
    TRY(target.patient_bucket().remove(kPackFolder + name));
    copied = upload_pack(target, name, pack);
  }
  source.progress.done_bytes += size;
  return copied;
}

}  // namespace

Status copy_store(const Source& source, kv::Engine& records, Connection& packs) {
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
    copies.push_back(
        std::async(std::launch::async, copy_pack, std::cref(source), std::ref(packs), id, size));
    return {};
  }));
  TRY(wait_until_at_most(0));
  TRY(write_each(records, records, [](auto& writes, auto& old) { writes.remove(old.key); }));
  return write_each(source.records, records,
                    [](auto& writes, auto& record) { writes.put(record.key, record.value); });
}

}  // namespace ckptfs::remote
