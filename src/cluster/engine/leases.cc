#include "leases.h"

#include <algorithm>

#include "receipts.h"

namespace ckptfs::cluster {
namespace {

constexpr uint64_t kMayLead = 1;

std::string key_for(kv::Table table, uint64_t member) {
  return key_in(table).fixed64(member).take();
}

// Prefixed by the member's key, so that eviction by any ckptfs version removes it.
std::string version_key(uint64_t member) { return Receipts::member_key(member) + 'v'; }

}  // namespace

bool is_of_membership(std::string_view key) {
  return key >= all_of(kv::Table::pins).begin || key == kv::counter_key(kPinRequests);
}

Result<Lease> decode_lease(const kv::Row& record) {
  WireReader in(record.value);
  const uint64_t flags = in.varint();
  Lease lease{kv::fields_of(record.key).fixed64(),
              {std::string(in.text()), in.varint(), std::string(in.text()), flags == kMayLead,
               std::chrono::milliseconds(in.varint32())},
              in.time(),
              in.time(),
              in.varint()};
  if (flags > kMayLead || !in.finished()) return fail(Errc::corrupt, "a mount's lease is damaged");
  return lease;
}

Result<std::vector<Lease>> load_leases(kv::Reader& reader) {
  std::vector<Lease> leases;
  TRY(for_each(reader, all_of(kv::Table::lease), [&](const kv::Row& record) -> Status {
    leases.push_back(TRY(decode_lease(record)));
    return {};
  }));
  std::ranges::sort(leases, {}, [](const Lease& it) { return std::pair(it.joined, it.id); });
  return leases;
}

void save_lease(kv::Transaction& transaction, const Lease& lease) {
  const Membership& member = lease.membership;
  WireWriter out;
  out.varint(member.may_lead ? kMayLead : 0).text(member.host).varint(member.process);
  out.text(member.purpose).varint(member.lease.count());
  out.time(lease.joined).time(lease.renewed).varint(lease.answered);
  transaction.put(key_for(kv::Table::lease, lease.id), out.take());
}

void save_format_version(kv::Transaction& transaction, const Lease& lease) {
  const uint64_t version = lease.membership.format_version;
  if (version > 1) transaction.put(version_key(lease.id), WireWriter().varint(version).take());
}

Result<std::vector<uint64_t>> members_older_than(kv::Reader& reader, uint64_t format_version) {
  std::vector<uint64_t> older;
  for (const Lease& lease : TRY(load_leases(reader))) {
    if (lease.has_left()) continue;
    const uint64_t version = std::max<uint64_t>(TRY(read_number(reader, version_key(lease.id))), 1);
    if (version < format_version) older.push_back(lease.id);
  }
  return older;
}

uint64_t leader_of(const std::vector<Lease>& leases) {
  const auto oldest = std::ranges::find_if(
      leases, [](const Lease& lease) { return lease.membership.may_lead && !lease.has_left(); });
  return oldest == leases.end() ? 0 : oldest->id;
}

Status evict(kv::Transaction& transaction, const Lease& seen) {
  const std::string key = key_for(kv::Table::lease, seen.id);
  const std::optional<std::string> value = TRY(transaction.get(key));
  if (!value || TRY(decode_lease({key, *value})).renewed != seen.renewed) return {};
  transaction.remove(key);
  transaction.remove(key_for(kv::Table::pins, seen.id));
  return for_each(transaction, kv::Range::with_prefix(Receipts::member_key(seen.id)),
                  [&](const kv::Row& record) -> Status {
                    transaction.remove(record.key);
                    return {};
                  });
}

void save_pins(kv::Transaction& transaction, uint64_t member, const kv::PinSet& pins) {
  WireWriter out;
  for (const uint64_t token : pins.tokens) out.fixed64(token);
  transaction.put(key_for(kv::Table::pins, member), out.take());
}

Status add_saved_pins(kv::Reader& reader, uint64_t member, kv::PinSet& pins) {
  const std::string saved = TRY(reader.get(key_for(kv::Table::pins, member))).value_or("");
  if (saved.size() % sizeof(uint64_t) != 0)
    return fail(Errc::corrupt, "a mount's pins are damaged");
  for (WireReader in(saved); !in.finished();) pins.tokens.insert(in.fixed64());
  return {};
}

}  // namespace ckptfs::cluster
