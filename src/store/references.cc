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

Status count_chunk(kv::Transaction& transaction, const Digest& digest, int change) {
  ChunkRecord record = TRY(load_chunk(transaction, digest));
  if (record.references == 0 && change < 0) {
    return fail(Errc::corrupt, "chunk {} is released more often than retained", short_name(digest));
  }
  if (record.references == 0) transaction.remove(unused_chunk_key(digest));
  record.references += change;
  if (record.references == 0) transaction.put(unused_chunk_key(digest), "");
  save_chunk(transaction, digest, record);
  return {};
}

Status count_extents(kv::Transaction& transaction, const ContentRecord& record, int change) {
  for (const ContentRecord::Extent& extent : record.extents) {
    if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source)) {
      TRY(count_chunk(transaction, slice->digest, change));
    } else if (const auto* page = std::get_if<ContentRecord::Page>(&extent.source)) {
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
  const auto value = TRY(reader.get(key_of(Table::content_references, id)));
  if (!value) return 0;
  WireReader in(*value);
  const uint64_t count = in.varint();
  if (!in.finished()) return fail(Errc::corrupt, "the count of content {} is damaged", id.value);
  return count;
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

Status free_chunk(kv::Transaction& transaction, const Digest& digest) {
  const ChunkRecord record = TRY(load_chunk(transaction, digest));
  if (record.references > 0) return {};
  transaction.remove(chunk_key(digest));
  transaction.remove(unused_chunk_key(digest));
  return vacate(transaction, record);
}

Status vacate(kv::Transaction& transaction, const ChunkRecord& record) {
  PackRecord pack = TRY(load_pack(transaction, record.pack));
  if (pack.live_bytes < record.form.stored_size) {
    return fail(Errc::corrupt, "pack {:016x} holds more than its record says", record.pack.value);
  }
  pack.live_bytes -= record.form.stored_size;
  save_pack(transaction, record.pack, pack);
  return {};
}

}  // namespace ckptfs::store
