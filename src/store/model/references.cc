#include "references.h"

#include "ckptfs/kv/tables.h"
#include "ckptfs/store/content.h"

namespace ckptfs::store {
namespace {

using kv::Table;

Status count_content(kv::Transaction& transaction, ContentId id, int change) {
  const uint64_t before = TRY(content_references(transaction, id));
  if (before == 0 && change < 0) {
    return fail(Errc::corrupt, "content {} is released more often than retained", id.value);
  }
  if (before == 0) transaction.remove(key_of(Table::unused_content, id));
  if (const uint64_t count = before + change; count > 0) {
    transaction.put(key_of(Table::content_references, id), WireWriter().varint(count).take());
  } else {
    transaction.remove(key_of(Table::content_references, id));
    transaction.put(key_of(Table::unused_content, id), "");
  }
  return {};
}

Status change_chunk(kv::Transaction& transaction, const Digest& digest,
                    const std::function<Status(ChunkRecord&)>& change) {
  ChunkRecord record = TRY(load_chunk(transaction, digest));
  const std::optional<std::string> before = garbage_key(digest, record);
  TRY(change(record));
  if (const std::optional<std::string> after = garbage_key(digest, record); after != before) {
    if (before) transaction.remove(*before);
    if (after) transaction.put(*after, "");
  }
  save_chunk(transaction, digest, record);
  return {};
}

Status count_chunk(kv::Transaction& transaction, const Digest& digest, int change) {
  return change_chunk(transaction, digest, [&](ChunkRecord& record) -> Status {
    if (record.references == 0 && change < 0) {
      return fail(Errc::corrupt, "chunk {} is released more often than retained",
                  short_name(digest));
    }
    record.references += change;
    return {};
  });
}

Status relink(kv::Transaction& transaction, const Digest& digest, const std::optional<Digest>& from,
              const std::optional<Digest>& to) {
  const auto unlink = [&](ChunkRecord& base) -> Status {
    std::erase(base.dependents, digest);
    return {};
  };
  const auto link = [&](ChunkRecord& base) -> Status {
    base.dependents.push_back(digest);
    return {};
  };
  if (from == to) return {};
  if (from) TRY(change_chunk(transaction, *from, unlink));
  return to ? change_chunk(transaction, *to, link) : Status();
}

// Subtracts a chunk that has moved or been freed from the live bytes of its old pack.
Status vacate(kv::Transaction& transaction, const ChunkRecord& record, bool for_a_delta) {
  PackRecord pack = TRY(load_pack(transaction, record.pack));
  if (pack.live_bytes < record.form.stored_size) {
    return fail(Errc::corrupt, "pack {:016x} holds more than its record says", record.pack.value);
  }
  pack.live_bytes -= record.form.stored_size;
  pack.partly_reencoded = pack.partly_reencoded || for_a_delta;
  save_pack(transaction, record.pack, pack);
  return {};
}

Status count_extents(kv::Transaction& transaction, const ContentRecord& record, int change) {
  std::vector<std::string> keys;
  for (const ContentRecord::Extent& extent : record.extents) {
    const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source);
    if (slice != nullptr) keys.push_back(chunk_key(slice->digest));
  }
  transaction.expect(keys);
  for (const ContentRecord::Extent& extent : record.extents) {
    if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source)) {
      TRY(count_chunk(transaction, slice->digest, change));
    } else if (const auto* page = std::get_if<ContentRecord::Page>(&extent.source)) {
      // A shared database that has gone back may have lost a page that this mount still knows.
      if (change > 0 && TRY(content_references(transaction, page->id)) == 0)
        TRY(load_content(transaction, page->id));
      TRY(count_content(transaction, page->id, change));
    }
  }
  return {};
}

}  // namespace

Status retain(kv::Transaction& transaction, const ContentPtr& content) {
  if (!content) return {};
  transaction.depend_on(content);
  return count_content(transaction, content->id(), +1);
}

Status retain_again(kv::Transaction& transaction, ContentId id) {
  if (!id) return {};
  if (TRY(content_references(transaction, id)) > 0) return count_content(transaction, id, +1);
  return fail(Errc::corrupt, "content {} is in use but has no references", id.value);
}

Status release(kv::Transaction& transaction, ContentId id) {
  return id ? count_content(transaction, id, -1) : Status();
}

Result<uint64_t> content_references(kv::Reader& reader, ContentId id) {
  return read_number(reader, key_of(Table::content_references, id));
}

Status add_content(kv::Transaction& transaction, ContentId id, const ContentRecord& record) {
  save_content(transaction, id, record);
  transaction.put(key_of(Table::unused_content, id), "");
  return count_extents(transaction, record, +1);
}

Result<size_t> free_content(kv::Transaction& transaction, ContentId id) {
  if (TRY(content_references(transaction, id)) > 0) return 0;
  const ContentRecord record = TRY(load_content(transaction, id));
  TRY(count_extents(transaction, record, -1));
  transaction.remove(key_of(Table::content, id));
  transaction.remove(key_of(Table::unused_content, id));
  return record.extents.size();
}

std::optional<std::string> garbage_key(const Digest& digest, const ChunkRecord& record) {
  if (record.references > 0) return std::nullopt;
  const Table table = record.dependents.empty() ? Table::unused_chunk : Table::base_only_chunk;
  return key_in(table).digest(digest).take();
}

Status place_chunk(kv::Transaction& transaction, const Digest& digest,
                   const std::optional<ChunkRecord>& old, PackId pack, const ChunkForm& form) {
  ChunkRecord record = old.value_or(ChunkRecord());
  if (old) {
    TRY(vacate(transaction, record, form.delta.has_value()));
  } else {
    transaction.put(*garbage_key(digest, record), "");
  }
  TRY(relink(transaction, digest, record.form.base(), form.base()));
  record.pack = pack;
  record.form = form;
  record.damaged = false;
  save_chunk(transaction, digest, record);
  PackRecord totals = TRY(load_pack(transaction, pack));
  totals.live_bytes += form.stored_size;
  save_pack(transaction, pack, totals);
  return {};
}

Result<bool> free_chunk(kv::Transaction& transaction, const Digest& digest) {
  const ChunkRecord record = TRY(load_chunk(transaction, digest));
  if (record.references > 0 || !record.dependents.empty()) return false;
  transaction.remove(chunk_key(digest));
  transaction.remove(*garbage_key(digest, record));
  TRY(relink(transaction, digest, record.form.base(), std::nullopt));
  TRY(vacate(transaction, record, false));
  return record.form.delta.has_value();
}

}  // namespace ckptfs::store
