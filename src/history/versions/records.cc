#include "ckptfs/history/records.h"

#include "ckptfs/history/nodes.h"
#include "ckptfs/history/notes.h"

namespace ckptfs::history {
namespace {

using kv::Table;

std::string review_key(uint64_t time, InodeId directory) {
  return key_in(Table::review).fixed64(time).fixed64(directory.value).take();
}

std::string key_of(const Kept& kept) {
  WireWriter key = key_in(kept.table);
  key.fixed64(kept.directory.value);
  if (kept.table == Table::snapshot) key.text(kept.path).text(kept.name);
  return key.fixed64(kept.number).take();
}

Result<Kept> decode_kept(const kv::Row& record) {
  WireReader key = kv::fields_of(record.key);
  Kept kept{static_cast<Table>(record.key[0]), {key.fixed64()}};
  if (kept.table == Table::snapshot) {
    kept.path = key.text();
    kept.name = key.text();
  }
  kept.number = key.fixed64();
  WireReader in(record.value);
  if (in.varint() != 0) in.reject();
  kept.time = in.time();
  kept.reason = static_cast<Reason>(in.byte());
  kept.source = {in.varint()};
  kept.root = read_entry(in);
  if (key.finished() && in.finished()) return kept;
  return fail(Errc::corrupt, "a record of the history of directory {} is damaged",
              kept.directory.value);
}

// Each field is its value plus one, or zero if it is left open.
Result<PolicyFields> decode_policy(std::string_view value) {
  WireReader in(value);
  const auto field = [&] {
    const uint64_t stored = in.varint();
    return stored == 0 ? std::nullopt : std::optional(stored - 1);
  };
  if (in.varint() != 0) in.reject();
  PolicyFields fields{field(), field(), field()};
  if (const std::optional<uint64_t> on = field()) fields.auto_heal = *on != 0;
  if (!in.finished()) return fail(Errc::corrupt, "a policy's record is damaged");
  return fields;
}

}  // namespace

Result<Head> decode_head(std::string_view value) {
  WireReader in(value);
  const uint64_t flags = in.varint();
  Head head{read_tree(in), in.varint(), in.varint(), in.varint(), flags == 1};
  if (flags > 1 || !in.finished()) return fail(Errc::corrupt, "a directory's head is damaged");
  return head;
}

Result<Head> load_head(kv::Reader& reader, InodeId directory) {
  const std::optional<std::string> value = TRY(reader.get(key_of(Table::head, directory)));
  return value ? decode_head(*value) : Head();
}

void save_head(kv::Transaction& transaction, InodeId directory, const Head& head) {
  WireWriter out;
  write_tree(out.varint(head.built ? 1 : 0), head.tree);
  out.varint(head.last_version).varint(head.last_interrupted).varint(head.review_at);
  transaction.put(key_of(Table::head, directory), out.take());
}

Status remove_head(kv::Transaction& transaction, InodeId directory) {
  Head head = TRY(load_head(transaction, directory));
  set_review(transaction, directory, head, 0);
  transaction.remove(key_of(Table::head, directory));
  return release(transaction, head.tree);
}

void set_review(kv::Transaction& transaction, InodeId directory, Head& head, uint64_t time) {
  if (time == head.review_at) return;
  if (head.review_at != 0) transaction.remove(review_key(head.review_at, directory));
  if (time != 0) transaction.put(review_key(time, directory), "");
  head.review_at = time;
}

Result<std::vector<std::pair<uint64_t, InodeId>>> next_reviews(kv::Reader& reader, size_t limit) {
  std::vector<std::pair<uint64_t, InodeId>> reviews;
  for (const kv::Row& entry : TRY(reader.scan(all_of(Table::review), limit))) {
    WireReader key = kv::fields_of(entry.key);
    const uint64_t time = key.fixed64();
    reviews.emplace_back(time, InodeId{key.fixed64()});
  }
  return reviews;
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
  }
  return "unknown";
}

std::string Kept::listed_name() const {
  if (table == Table::snapshot) return name;
  if (table != Table::interrupted) return std::to_string(number);
  return fmt::format("{}-{}", number, root.name()).substr(0, fs::kMaxNameLength);
}

std::string_view Kept::folder() const {
  return table == Table::snapshot    ? "snapshots"
         : table == Table::version   ? "versions"
         : table == Table::set_aside ? "healed"
                                     : "interrupted";
}

Status add_kept(kv::Transaction& transaction, const Kept& kept) {
  WireWriter out;
  out.varint(0).time(kept.time).byte(static_cast<uint8_t>(kept.reason)).varint(kept.source.value);
  write_entry(out, kept.root);
  transaction.put(key_of(kept), out.take());
  return retain(transaction, kept.root);
}

Status drop_kept(kv::Transaction& transaction, const Kept& kept) {
  if (!TRY(transaction.get(key_of(kept)))) return {};
  transaction.remove(key_of(kept));
  TRY(drop_notes(transaction, kept));
  return release(transaction, kept.root);
}

Result<std::optional<Kept>> find_kept(kv::Reader& reader, Table table, InodeId directory,
                                      uint64_t number) {
  const std::string key = key_of(Kept{table, directory, number});
  std::optional<std::string> value = TRY(reader.get(key));
  if (!value) return std::nullopt;
  return TRY(decode_kept({key, std::move(*value)}));
}

Result<std::vector<Kept>> list_kept(kv::Reader& reader, Table table, InodeId directory) {
  std::vector<Kept> all;
  TRY(for_each(reader, kv::Range::with_prefix(kv::key_of(table, directory)),
               [&](const kv::Row& record) -> Status {
                 all.push_back(TRY(decode_kept(record)));
                 return {};
               }));
  return all;
}

Status for_each_kept(kv::Reader& reader, Table table, const std::function<Status(Kept)>& visit) {
  return for_each(reader, all_of(table),
                  [&](const kv::Row& record) -> Status { return visit(TRY(decode_kept(record))); });
}

Result<std::optional<Kept>> newest_version(kv::Reader& reader, InodeId directory) {
  const uint64_t last = TRY(load_head(reader, directory)).last_version;
  if (last == 0) return std::nullopt;
  if (auto version = TRY(find_kept(reader, Table::version, directory, last))) return version;
  std::vector<Kept> older = TRY(list_kept(reader, Table::version, directory));
  return older.empty() ? std::nullopt : std::optional(std::move(older.back()));
}

Result<PolicyFields> load_policy(kv::Reader& reader, InodeId directory) {
  const std::optional<std::string> value = TRY(reader.get(kv::key_of(Table::policy, directory)));
  return value ? decode_policy(*value) : PolicyFields();
}

void save_policy(kv::Transaction& transaction, InodeId directory, const PolicyFields& fields) {
  if (fields == PolicyFields()) return transaction.remove(kv::key_of(Table::policy, directory));
  WireWriter out;
  out.varint(0);
  for (const std::optional<uint64_t>& field : {fields.keep_last, fields.keep_within, fields.max_age,
                                               std::optional<uint64_t>(fields.auto_heal)}) {
    out.varint(field ? *field + 1 : 0);
  }
  transaction.put(kv::key_of(Table::policy, directory), out.take());
}

Result<std::vector<std::pair<InodeId, PolicyFields>>> all_policies(kv::Reader& reader) {
  std::vector<std::pair<InodeId, PolicyFields>> policies;
  TRY(for_each(reader, all_of(Table::policy), [&](const kv::Row& record) -> Status {
    const PolicyFields fields = TRY(decode_policy(record.value));
    policies.emplace_back(InodeId{kv::fields_of(record.key).fixed64()}, fields);
    return {};
  }));
  return policies;
}

}  // namespace ckptfs::history
