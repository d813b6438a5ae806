#include "ckptfs/history/records.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ckptfs/history/nodes.h"
#include "ckptfs/history/notes.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr uint64_t kBuilt = 1;
constexpr uint64_t kHasRemovals = 2;

constexpr uint64_t kFleeting = 1;
constexpr uint64_t kUnassembled = 2;
constexpr uint64_t kWhole = 4;
constexpr uint64_t kAllRecordFlags = 7;

constexpr uint64_t kHasKeepEvery = 1;

// An optional number is stored as its value plus one, or as zero.
std::optional<uint64_t> read_optional(WireReader& in) {
  const uint64_t stored = in.varint();
  return stored == 0 ? std::nullopt : std::optional(stored - 1);
}

void write_optional(WireWriter& out, std::optional<uint64_t> value) {
  out.varint(value ? *value + 1 : 0);
}

PolicyFields read_policy(WireReader& in) {
  const uint64_t flags = in.varint();
  if (flags > kHasKeepEvery) in.reject();
  PolicyFields fields{read_optional(in), read_optional(in), read_optional(in)};
  if (const std::optional<uint64_t> on = read_optional(in)) fields.auto_heal = *on != 0;
  if (flags == kHasKeepEvery) fields.keep_every = in.varint();
  return fields;
}

void write_policy(WireWriter& out, const PolicyFields& fields) {
  out.varint(fields.keep_every ? kHasKeepEvery : 0);
  for (const auto& field : {fields.keep_last, fields.keep_within, fields.max_age})
    write_optional(out, field);
  write_optional(out, fields.auto_heal);
  if (fields.keep_every) out.varint(*fields.keep_every);
}

std::string expiry_key(uint64_t time, InodeId directory) {
  return key_in(Table::expiry).fixed64(time).fixed64(directory.value).take();
}

std::string key_of(const VersionRecord& record) {
  WireWriter key = key_in(record.table);
  key.fixed64(record.directory.value);
  if (record.table == Table::snapshot) key.text(record.path).text(record.name);
  return key.fixed64(record.number).take();
}

Result<VersionRecord> decode_version_record(const kv::Row& row) {
  WireReader key = kv::fields_of(row.key);
  VersionRecord record{static_cast<Table>(row.key[0]), {key.fixed64()}};
  if (record.table == Table::snapshot) {
    record.path = key.text();
    record.name = key.text();
  }
  record.number = key.fixed64();
  WireReader in(row.value);
  const uint64_t flags = in.varint();
  if (flags > kAllRecordFlags) in.reject();

  record.time = in.time();
  record.reason = static_cast<Reason>(in.byte());
  record.source = {in.varint()};
  record.root = read_entry(in);
  record.root.is_versioned_directory =
      record.table == Table::version || record.table == Table::set_aside;
  if (record.table == Table::snapshot) record.root.snapshot_owner = record.root.inode.uid;
  if (std::ranges::count(kRemovalTables, record.table) > 0) {
    record.path = in.text();
    record.removal = {in.time(),
                      {in.varint()},
                      in.varint32(),
                      (flags & kFleeting) != 0,
                      (flags & kUnassembled) != 0,
                      (flags & kWhole) != 0,
                      std::string(in.text()),
                      read_optional(in),
                      read_policy(in)};
  }
  if (key.finished() && in.finished()) return record;
  return fail(Errc::corrupt, "a record of the history of directory {} is damaged",
              record.directory.value);
}

Result<PolicyFields> decode_policy(std::string_view value) {
  WireReader in(value);
  const PolicyFields fields = read_policy(in);
  if (!in.finished()) return fail(Errc::corrupt, "a policy's record is damaged");
  return fields;
}

}  // namespace

Result<Head> decode_head(std::string_view value) {
  WireReader in(value);
  const uint64_t flags = in.varint();
  Head head{read_tree(in), in.varint(), in.varint(), in.varint(), (flags & kBuilt) != 0};
  if ((flags & kHasRemovals) != 0) {
    head.removals = in.varint();
    head.sweep = {in.time(), in.time(), in.time(), {in.varint()}, in.varint32()};
  }
  if (flags > (kBuilt | kHasRemovals) || !in.finished())
    return fail(Errc::corrupt, "a directory's head is damaged");
  return head;
}

Result<Head> load_head(kv::Reader& reader, InodeId directory) {
  const std::optional<std::string> value = TRY(reader.get(key_of(Table::head, directory)));
  return value ? decode_head(*value) : Head();
}

void save_head(kv::Transaction& transaction, InodeId directory, const Head& head) {
  WireWriter out;
  write_tree(out.varint((head.built ? kBuilt : 0) | (head.removals > 0 ? kHasRemovals : 0)),
             head.tree);
  out.varint(head.last_version).varint(head.last_interrupted).varint(head.expires_at);
  if (const Sweep& sweep = head.sweep; head.removals > 0) {
    out.varint(head.removals).time(sweep.began).time(sweep.last).time(sweep.modified);
    out.varint(sweep.remover.value).varint(sweep.thread);
  }
  transaction.put(key_of(Table::head, directory), out.take());
}

Status remove_head(kv::Transaction& transaction, InodeId directory) {
  Head head = TRY(load_head(transaction, directory));
  set_expiry(transaction, directory, head, 0);
  transaction.remove(key_of(Table::head, directory));
  return release(transaction, head.tree);
}

void set_expiry(kv::Transaction& transaction, InodeId directory, Head& head, uint64_t time) {
  if (time == head.expires_at) return;
  if (head.expires_at != 0) transaction.remove(expiry_key(head.expires_at, directory));
  if (time != 0) transaction.put(expiry_key(time, directory), "");
  head.expires_at = time;
}

Result<std::vector<std::pair<uint64_t, InodeId>>> next_expiries(kv::Reader& reader, size_t limit) {
  std::vector<std::pair<uint64_t, InodeId>> expiries;
  for (const kv::Row& entry : TRY(reader.scan(all_of(Table::expiry), limit))) {
    WireReader key = kv::fields_of(entry.key);
    const uint64_t time = key.fixed64();
    expiries.emplace_back(time, InodeId{key.fixed64()});
  }
  return expiries;
}

std::string_view describe(Reason reason) {
  switch (reason) {
    case Reason::settled: return "settled";
    case Reason::before_loss: return "before a loss";
    case Reason::unmount: return "unmount";
    case Reason::snapshot: return "snapshot";
    case Reason::restore: return "before restore";
    case Reason::heal: return "before heal";
    case Reason::killed: return "writer killed";
    case Reason::removed: return "removed";
    case Reason::overwritten: return "overwritten";
  }
  return "unknown";
}

std::string VersionRecord::listed_name() const {
  if (table == Table::snapshot) return name;
  if (table != Table::interrupted && !removal) return std::to_string(number);
  return fmt::format("{}-{}", number, root.name()).substr(0, fs::kMaxNameLength);
}

std::string_view VersionRecord::folder() const {
  if (removal) return "removed";
  return table == Table::snapshot    ? "snapshots"
         : table == Table::version   ? "versions"
         : table == Table::set_aside ? "healed"
                                     : "interrupted";
}

Status add_record(kv::Transaction& transaction, const VersionRecord& record) {
  const Removal removal = record.removal.value_or(Removal());
  WireWriter out;
  out.varint((removal.fleeting ? kFleeting : 0) | (removal.unassembled ? kUnassembled : 0) |
             (removal.whole ? kWhole : 0))
      .time(record.time)
      .byte(static_cast<uint8_t>(record.reason))
      .varint(record.source.value);
  write_entry(out, record.root);
  if (record.removal) {
    out.text(record.path).time(removal.began).varint(removal.remover.value).varint(removal.thread);
    write_optional(out.text(removal.series), removal.max_age);
    write_policy(out, removal.policy);
  }
  transaction.put(key_of(record), out.take());
  return retain(transaction, record.root);
}

Status drop_record(kv::Transaction& transaction, const VersionRecord& record) {
  const std::optional<VersionRecord> now = TRY(reload(transaction, record));
  if (!now) return {};
  transaction.remove(key_of(record));
  TRY(drop_notes(transaction, record));
  return release(transaction, now->root);
}

Status replace_record(kv::Transaction& transaction, const VersionRecord& old,
                      const VersionRecord& record) {
  if (key_of(old) != key_of(record)) transaction.remove(key_of(old));
  TRY(add_record(transaction, record));
  return release(transaction, old.root);
}

Result<std::optional<VersionRecord>> reload(kv::Reader& reader, const VersionRecord& record) {
  const std::string key = key_of(record);
  std::optional<std::string> value = TRY(reader.get(key));
  if (!value) return std::nullopt;
  VersionRecord now = TRY(decode_version_record({key, std::move(*value)}));
  return now.time == record.time ? std::optional(std::move(now)) : std::nullopt;
}

Result<bool> is_taken(kv::Reader& reader, const VersionRecord& record) {
  return TRY(reader.get(key_of(record))).has_value();
}

Result<bool> still_exists(kv::Reader& reader, const VersionRecord& record) {
  const std::optional<VersionRecord> now = TRY(reload(reader, record));
  return now && now->root.tree.id == record.root.tree.id;
}

Result<std::optional<VersionRecord>> find_record(kv::Reader& reader, Table table, InodeId directory,
                                                 uint64_t number) {
  const std::string key = key_of(VersionRecord{table, directory, number});
  std::optional<std::string> value = TRY(reader.get(key));
  if (!value) return std::nullopt;
  return TRY(decode_version_record({key, std::move(*value)}));
}

Result<std::vector<VersionRecord>> list_records(kv::Reader& reader, Table table,
                                                InodeId directory) {
  std::vector<VersionRecord> all;
  TRY(for_each(reader, kv::Range::with_prefix(kv::key_of(table, directory)),
               [&](const kv::Row& row) -> Status {
                 all.push_back(TRY(decode_version_record(row)));
                 return {};
               }));
  return all;
}

Status for_each_record(kv::Reader& reader, Table table,
                       const std::function<Status(VersionRecord)>& visit) {
  return for_each(reader, all_of(table), [&](const kv::Row& row) -> Status {
    return visit(TRY(decode_version_record(row)));
  });
}

Result<std::vector<VersionRecord>> scan_records(kv::Reader& reader, Table table, InodeId directory,
                                                size_t limit, uint64_t begin, uint64_t end) {
  std::vector<VersionRecord> records;
  if (begin >= end) return records;
  const kv::Range range{key_of(VersionRecord{table, directory, begin}),
                        key_of(VersionRecord{table, directory, end})};
  for (const kv::Row& row : TRY(reader.scan(range, limit)))
    records.push_back(TRY(decode_version_record(row)));
  return records;
}

// The path comes last, since loaders go by a file's extension and a directory's step.
std::vector<std::string> listed_names(std::span<const VersionRecord> snapshots) {
  std::vector<size_t> order(snapshots.size());
  std::iota(order.begin(), order.end(), 0);
  // Of several with one name, the directory's own keeps it, or else the newest.
  std::ranges::sort(order, std::greater(), [&](size_t i) {
    return std::pair(snapshots[i].path.empty(), snapshots[i].time);
  });
  std::vector<std::string> names(snapshots.size());
  std::set<std::string> taken;
  for (const size_t i : order) {
    std::string name = snapshots[i].name;
    if (!snapshots[i].path.empty()) name += "@" + snapshots[i].path;
    std::ranges::replace(name, '/', '@');
    for (uint64_t twin = snapshots[i].number;
         name.size() > fs::kMaxNameLength || !taken.insert(name).second; ++twin) {
      constexpr size_t kTail = 200;
      name = fmt::format("{}@{}", twin, name.substr(name.size() - std::min(name.size(), kTail)));
    }
    names[i] = std::move(name);
  }
  return names;
}

Result<std::optional<VersionRecord>> newest_version(kv::Reader& reader, InodeId directory) {
  const uint64_t last = TRY(load_head(reader, directory)).last_version;
  if (last == 0) return std::nullopt;
  if (auto version = TRY(find_record(reader, Table::version, directory, last))) return version;
  std::vector<VersionRecord> older = TRY(list_records(reader, Table::version, directory));
  return older.empty() ? std::nullopt : std::optional(std::move(older.back()));
}

Result<PolicyFields> load_policy(kv::Reader& reader, InodeId directory) {
  const std::optional<std::string> value = TRY(reader.get(kv::key_of(Table::policy, directory)));
  return value ? decode_policy(*value) : PolicyFields();
}

void save_policy(kv::Transaction& transaction, InodeId directory, const PolicyFields& fields) {
  if (fields == PolicyFields()) return transaction.remove(kv::key_of(Table::policy, directory));
  WireWriter out;
  write_policy(out, fields);
  transaction.put(kv::key_of(Table::policy, directory), out.take());
}

Result<std::vector<std::pair<InodeId, PolicyFields>>> all_policies(kv::Reader& reader) {
  std::vector<std::pair<InodeId, PolicyFields>> policies;
  TRY(for_each(reader, all_of(Table::policy), [&](const kv::Row& row) -> Status {
    const PolicyFields fields = TRY(decode_policy(row.value));
    policies.emplace_back(InodeId{kv::fields_of(row.key).fixed64()}, fields);
    return {};
  }));
  return policies;
}

}  // namespace ckptfs::history
