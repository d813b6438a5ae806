#include "records.h"

#include "ckptfs/kv/tables.h"
#include "ckptfs/store/file_writer.h"
#include "ckptfs/store/packs.h"

namespace ckptfs::store {
namespace {

constexpr std::string_view kPackCounter = "pack";

using kv::Table;

enum ExtentKind : uint8_t { kChunkSlice, kPage, kInline };

constexpr uint64_t kDamaged = 1;  // A chunk's flags.
constexpr uint64_t kHasDependents = 2;
constexpr uint64_t kIsDelta = 1;          // A form's flags.
constexpr uint64_t kPartlyReencoded = 1;  // A pack's flags.
constexpr uint64_t kHasParity = 2;
constexpr uint64_t kPackDamaged = 4;

// Each record starts with flags. An unknown flag may add fields or change their meaning, so it
// makes the record invalid.
uint64_t read_flags(WireReader& in, uint64_t known) {
  const uint64_t flags = in.varint();
  if ((flags & ~known) != 0) in.reject();
  return flags;
}

Result<PackRecord> decode_pack(std::string_view value) {
  WireReader in(value);
  const uint64_t flags = read_flags(in, kPartlyReencoded | kHasParity | kPackDamaged);
  const PackRecord record{in.varint(),
                          in.varint(),
                          in.varint(),
                          (flags & kPartlyReencoded) != 0,
                          (flags & kHasParity) != 0,
                          (flags & kPackDamaged) != 0};
  if (!in.finished()) return fail(Errc::corrupt, "a pack's record is damaged");
  return record;
}

}  // namespace

void write_form(WireWriter& out, const ChunkForm& form) {
  out.varint(form.delta ? kIsDelta : 0).varint(form.plain_size).fixed64(form.plain_hash);
  out.varint(form.offset).varint(form.stored_size);
  if (const auto& delta = form.delta) {
    out.digest(delta->base).varint(delta->whole_size).fixed64(delta->stored_hash);
  }
}

ChunkForm read_form(WireReader& in) {
  const bool is_delta = read_flags(in, kIsDelta) != 0;
  ChunkForm form{in.varint32(), in.fixed64(), in.varint32(), in.varint32()};
  if (is_delta) form.delta = {in.digest(), in.varint32(), in.fixed64()};
  if (form.plain_size > kMaxChunkSize || form.stored_size > 2 * kMaxChunkSize) in.reject();
  return form;
}

std::string chunk_key(const Digest& digest) { return key_in(Table::chunk).digest(digest).take(); }

std::string short_name(const Digest& digest) { return to_hex(Bytes(digest.bytes).first(8)); }

Result<ChunkRecord> decode_chunk(std::string_view value) {
  WireReader in(value);
  ChunkRecord record;
  const uint64_t flags = read_flags(in, kDamaged | kHasDependents);
  record.damaged = (flags & kDamaged) != 0;
  record.references = in.varint();
  record.pack = {in.varint()};
  record.form = read_form(in);
  const size_t dependents = (flags & kHasDependents) != 0 ? in.byte() : 0;
  for (size_t i = 0; i < dependents; ++i) record.dependents.push_back(in.digest());
  if (!in.finished()) return fail(Errc::corrupt, "a chunk's record is damaged");
  return record;
}

Result<ChunkPlace> place_of_chunk(std::string_view record) {
  const ChunkRecord chunk = TRY(decode_chunk(record));
  return ChunkPlace{chunk.pack, chunk.form.offset, chunk.form.delta.has_value()};
}

Result<std::optional<ChunkRecord>> find_chunk(kv::Reader& reader, const Digest& digest) {
  const auto value = TRY(reader.get(chunk_key(digest)));
  if (!value) return std::nullopt;
  return TRY(decode_chunk(*value));
}

Result<ChunkRecord> load_chunk(kv::Reader& reader, const Digest& digest) {
  const auto record = TRY(find_chunk(reader, digest));
  if (!record) return fail(Errc::corrupt, "chunk {} has no record", short_name(digest));
  return *record;
}

void save_chunk(kv::Transaction& transaction, const Digest& digest, const ChunkRecord& record) {
  WireWriter out;
  const size_t dependents = record.dependents.size();
  out.varint((record.damaged ? kDamaged : 0) | (dependents > 0 ? kHasDependents : 0));
  write_form(out.varint(record.references).varint(record.pack.value), record.form);
  if (dependents > 0) out.byte(static_cast<uint8_t>(dependents));
  for (const Digest& dependent : record.dependents) out.digest(dependent);
  transaction.put(chunk_key(digest), out.take());
}

// Ids are reserved in small ranges, so that a rolled-back database is soon detected.
kv::IdAllocator pack_ids(kv::Engine& engine) { return {engine, kPackCounter, 64}; }

Result<PackId> skip_pack_ids(kv::Transaction& transaction, uint64_t count) {
  return PackId{TRY(kv::IdAllocator::skip(transaction, kPackCounter, count)) + 1};
}

Result<std::optional<PackRecord>> find_pack(kv::Reader& reader, PackId id) {
  const auto value = TRY(reader.get(key_of(Table::pack, id)));
  if (!value) return std::nullopt;
  return TRY(decode_pack(*value));
}

Result<PackRecord> load_pack(kv::Reader& reader, PackId id) {
  const std::optional<PackRecord> record = TRY(find_pack(reader, id));
  if (!record) return fail(Errc::corrupt, "pack {:016x} has no record", id.value);
  return *record;
}

Result<std::optional<uint64_t>> recorded_size(kv::Reader& reader, PackId id) {
  const std::optional<PackRecord> record = TRY(find_pack(reader, id));
  return record ? std::optional(record->size) : std::nullopt;
}

Status flag_damaged_pack(kv::Engine& engine, PackId id) {
  return engine.transact([&](kv::Transaction& transaction) -> Status {
    std::optional<PackRecord> record = TRY(find_pack(transaction, id));
    if (record && !std::exchange(record->damaged, true)) save_pack(transaction, id, *record);
    return {};
  });
}

void save_pack(kv::Transaction& transaction, PackId id, const PackRecord& record) {
  WireWriter out;
  out.varint((record.partly_reencoded ? kPartlyReencoded : 0) |
             (record.has_parity ? kHasParity : 0) | (record.damaged ? kPackDamaged : 0));
  out.varint(record.size).varint(record.chunk_bytes).varint(record.live_bytes);
  transaction.put(key_of(Table::pack, id), out.take());
}

Status for_each_pack(kv::Reader& reader,
                     const std::function<Status(PackId, const PackRecord&)>& visit) {
  return for_each(reader, all_of(Table::pack), [&](const kv::Row& entry) -> Status {
    const PackRecord record = TRY(decode_pack(entry.value));
    return visit({kv::fields_of(entry.key).fixed64()}, record);
  });
}

Status for_each_pack_size(kv::Reader& reader,
                          const std::function<Status(PackId, uint64_t)>& visit) {
  return for_each_pack(reader,
                       [&](PackId id, const PackRecord& pack) { return visit(id, pack.size); });
}

Result<ContentRecord> decode_content(std::string_view value) {
  WireReader in(value);
  read_flags(in, 0);
  ContentRecord record{.size = in.varint()};
  if (record.size > kMaxFileSize) in.reject();
  uint64_t end = 0;
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
    const uint8_t kind = in.byte();
    const uint64_t gap = in.varint();
    const uint64_t length = in.varint();
    if (length == 0 || gap > record.size - end || length > record.size - end - gap) in.reject();
    ContentRecord::Extent extent{end + gap, length, {}};
    if (kind == kChunkSlice) {
      extent.source = ContentRecord::ChunkSlice{in.digest(), in.varint32()};
    } else if (kind == kPage) {
      extent.source = ContentRecord::Page{{in.varint()}, in.varint(), in.varint()};
    } else if (kind == kInline) {
      extent.source = std::string(in.raw(length));
    } else {
      in.reject();
    }
    end += gap + length;
    record.extents.push_back(std::move(extent));
  }
  if (!in.finished()) return fail(Errc::corrupt, "a content's record is damaged");
  return record;
}

Result<ContentRecord> load_content(kv::Reader& reader, ContentId id) {
  const auto value = TRY(reader.get(key_of(Table::content, id)));
  if (!value) return fail(Errc::not_found, "content {} has no record", id.value);
  return decode_content(*value);
}

void save_content(kv::Transaction& transaction, ContentId id, const ContentRecord& record) {
  WireWriter out;
  out.varint(0).varint(record.size).varint(record.extents.size());
  uint64_t end = 0;
  for (const ContentRecord::Extent& extent : record.extents) {
    const auto begin = [&](ExtentKind kind) -> WireWriter& {
      return out.byte(kind).varint(extent.offset - end).varint(extent.length);
    };
    if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source)) {
      begin(kChunkSlice).digest(slice->digest).varint(slice->skip);
    } else if (const auto* page = std::get_if<ContentRecord::Page>(&extent.source)) {
      begin(kPage).varint(page->id.value).varint(page->data_bytes).varint(page->extent_count);
    } else {
      begin(kInline).raw(std::get<std::string>(extent.source));
    }
    end = extent.offset + extent.length;
  }
  transaction.put(key_of(Table::content, id), out.take());
}

Result<ScrubRecord> load_scrub(kv::Reader& reader) {
  const auto value = TRY(reader.get(key_in(Table::scrub).take()));
  if (!value) return fail(Errc::not_found, "there has been no scrub");
  WireReader in(*value);
  read_flags(in, 0);
  ScrubRecord record{in.time(), std::string(in.text())};
  // Format version 1 went through the chunks. Such a pass starts again.
  if (!record.last_key.empty())
    record.last_key = std::max(record.last_key, all_of(Table::pack).begin);
  if (!in.finished()) return fail(Errc::corrupt, "the record of the scrub is damaged");
  return record;
}

void save_scrub(kv::Transaction& transaction, const ScrubRecord& record) {
  transaction.put(key_in(Table::scrub).take(),
                  WireWriter().varint(0).time(record.last_start).text(record.last_key).take());
}

}  // namespace ckptfs::store
