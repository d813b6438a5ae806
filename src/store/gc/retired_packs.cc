#include "retired_packs.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/base/units.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/packs.h"

namespace ckptfs::store {
namespace {

constexpr size_t kRemovalsPerTransaction = 256;

std::string prefix_of(Retired reason) {
  return key_in(kv::Table::retired_pack).byte(static_cast<uint8_t>(reason)).take();
}

std::string retired_key(Retired reason, PackId id) {
  return WireWriter().raw(prefix_of(reason)).fixed64(id.value).take();
}

Status for_each_retired(kv::Reader& reader, Retired reason,
                        const std::function<void(PackId, const RetiredPack&)>& visit) {
  const std::string prefix = prefix_of(reason);
  return for_each(reader, kv::Range::with_prefix(prefix), [&](const kv::Row& row) -> Status {
    visit({WireReader(std::string_view(row.key).substr(prefix.size())).fixed64()},
          TRY(decode_retired(row.value)));
    return {};
  });
}

// The packs first: one that outlived its record would be set aside again.
Status remove_packs(const Backing& backing, std::span<const PackId> packs) {
  for (const PackId id : packs) {
    if (!TRY(recorded_size(backing.engine, id))) TRY(backing.packs.remove(id));
  }
  return backing.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const PackId id : packs) {
      unretire_pack(transaction, id);
      // A replica removes the bucket's copy when this key is removed, even if it was absent.
      if (!TRY(recorded_size(transaction, id))) transaction.remove(key_of(kv::Table::pack, id));
    }
    return {};
  });
}

}  // namespace

Result<RetiredPack> decode_retired(std::string_view value) {
  WireReader in(value);
  if (in.varint() != 0) in.reject();
  const RetiredPack pack{in.time(), in.varint()};
  if (!in.finished()) return fail(Errc::corrupt, "the record of a retired pack is damaged");
  return pack;
}

void retire_pack(kv::Transaction& transaction, PackId id, Retired reason, uint64_t size,
                 std::chrono::seconds time) {
  const Timestamp due{wall_time().seconds + time.count()};
  transaction.put(retired_key(reason, id), WireWriter().varint(0).time(due).varint(size).take());
}

void unretire_pack(kv::Transaction& transaction, PackId id) {
  for (const Retired reason : {Retired::freed, Retired::set_aside})
    transaction.remove(retired_key(reason, id));
}

Result<bool> is_retired(kv::Reader& reader, PackId id, Retired reason) {
  return TRY(reader.get(retired_key(reason, id))).has_value();
}

Result<bool> is_pack_kept(kv::Reader& reader, PackId id) {
  return TRY(recorded_size(reader, id)) || TRY(is_retired(reader, id, Retired::freed));
}

std::optional<PackId> retired_pack_of(std::string_view key) {
  if (!key.starts_with(static_cast<char>(kv::Table::retired_pack))) return std::nullopt;
  return PackId{kv::fields_of(key.substr(1)).fixed64()};
}

Status for_each_retired_id(kv::Reader& reader, const std::function<void(PackId)>& visit) {
  for (const Retired reason : {Retired::freed, Retired::set_aside})
    TRY(for_each_retired(reader, reason, [&](PackId id, const RetiredPack&) { visit(id); }));
  return {};
}

Status set_pack_aside(kv::Engine& engine, PackId id, uint64_t size) {
  bool is_new = false;
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    is_new = !TRY(recorded_size(transaction, id)) &&
             !TRY(is_retired(transaction, id, Retired::freed)) &&
             !TRY(is_retired(transaction, id, Retired::set_aside));
    if (is_new) retire_pack(transaction, id, Retired::set_aside, size, kSetAsideTime);
    return {};
  }));
  if (is_new) {
    log::warning("{} is whole, and the database does not know it; it is set aside for {} days",
                 pack_name(id), kSetAsideTime.count());
  }
  return {};
}

Result<RetiredTotals> retired_totals(kv::Reader& reader, Retired reason) {
  RetiredTotals totals;
  TRY(for_each_retired(reader, reason, [&](PackId, const RetiredPack& pack) {
    ++totals.packs;
    totals.bytes += pack.size;
    totals.last_due = std::max(totals.last_due, pack.due);
  }));
  return totals;
}

Result<uint64_t> remove_retired(const Backing& backing, Retired reason, uint64_t wanted_bytes,
                                const Cancellation& cancellation) {
  const Timestamp time = wall_time();
  std::vector<std::pair<PackId, RetiredPack>> candidates;
  TRY(for_each_retired(backing.engine, reason, [&](PackId id, const RetiredPack& pack) {
    if (wanted_bytes > 0 || pack.due <= time) candidates.emplace_back(id, pack);
  }));
  std::ranges::sort(candidates, {}, [](const auto& one) { return one.second.due; });

  std::vector<PackId> chosen;
  uint64_t bytes = 0;
  uint64_t early_bytes = 0;
  for (const auto& [id, pack] : candidates) {
    if (pack.due > time && bytes >= wanted_bytes) break;
    chosen.push_back(id);
    bytes += pack.size;
    if (pack.due > time) early_bytes += pack.size;
  }
  if (early_bytes > 0) {
    log::info("removing {} of {} packs before their time", format_size(early_bytes),
              reason == Retired::freed ? "freed" : "set-aside");
  }
  for (std::span<const PackId> left = chosen; !left.empty();) {
    TRY(cancellation.keep_going());
    const size_t count = std::min(left.size(), kRemovalsPerTransaction);
    TRY(remove_packs(backing, left.first(count)));
    left = left.subspan(count);
  }
  return bytes;
}

}  // namespace ckptfs::store
