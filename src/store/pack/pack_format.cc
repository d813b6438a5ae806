#include "pack_format.h"

#include <algorithm>
#include <charconv>

#include "parity.h"

namespace ckptfs::store {
namespace {

constexpr std::string_view kHeaderMagic = "ckptpack";
constexpr std::string_view kTrailerMagic = "ckptindx";
constexpr std::string_view kSuffix = ".pack";
constexpr uint8_t kPackVersion = 2;  // Version 1 has no parity.
constexpr size_t kVersionOffset = 16;
constexpr size_t kTrailerSize = 32;
constexpr size_t kMaxIndexEntrySize = 100;

}  // namespace

std::string pack_name(PackId id) { return fmt::format("{:016x}{}", id.value, kSuffix); }

std::optional<PackId> pack_named(std::string_view name) {
  PackId id;
  std::from_chars(name.data(), name.data() + name.size(), id.value, 16);
  return name == pack_name(id) ? std::optional(id) : std::nullopt;
}

std::vector<PackId> packs_named(const std::vector<std::string>& names) {
  std::vector<PackId> packs;
  for (const std::string& name : names) {
    if (const std::optional<PackId> id = pack_named(name)) packs.push_back(*id);
  }
  std::ranges::sort(packs);
  return packs;
}

std::string pack_header(PackId id) {
  std::string header = WireWriter().raw(kHeaderMagic).fixed64(id.value).byte(kPackVersion).take();
  header.resize(kPackHeaderSize);
  return header;
}

std::string pack_footer(PackId id, uint64_t chunks_end, const std::vector<IndexEntry>& index) {
  WireWriter entries;
  for (const IndexEntry& entry : index) write_form(entries.digest(entry.digest), entry.form);
  const std::string encoded = entries.take();
  const uint64_t unpadded = chunks_end + encoded.size() + kTrailerSize;

  WireWriter out;
  out.raw(std::string(round_up(unpadded, kIoAlignment) - unpadded, '\0')).raw(encoded);
  out.fixed64(encoded.size()).fixed64(fast_hash(bytes_of(encoded))).fixed64(id.value);
  return out.raw(kTrailerMagic).take();
}

size_t max_footer_size(size_t chunk_count) {
  return kIoAlignment + chunk_count * kMaxIndexEntrySize + kTrailerSize;
}

Result<Bytes> read_from_pack(PackReader& packs, PackId id, uint64_t offset, size_t length,
                             Buffer& scratch) {
  Result<Bytes> bytes = packs.get(id, offset, length, scratch);
  if (bytes.is(Errc::not_found)) return fail(Errc::corrupt, "{} is missing", pack_name(id));
  return bytes;
}

Result<std::vector<IndexEntry>> read_index(PackReader& packs, PackId id, const PackRecord& pack) {
  const uint64_t pack_size = pack.has_parity ? data_size_of(pack.size).value_or(0) : pack.size;
  const auto damaged = [&] {
    return fail(Errc::corrupt, "the index of {} is damaged", pack_name(id));
  };
  if (pack_size < kPackHeaderSize + kTrailerSize || pack_size > UINT32_MAX) return damaged();
  const uint64_t index_end = pack_size - kTrailerSize;
  Buffer scratch;
  WireReader trailer(text_of(TRY(read_from_pack(packs, id, index_end, kTrailerSize, scratch))));
  const uint64_t length = trailer.fixed64();
  const uint64_t hash = trailer.fixed64();
  if (trailer.fixed64() != id.value || trailer.rest() != kTrailerMagic) return damaged();
  if (length > index_end - kPackHeaderSize) return damaged();

  const Bytes encoded = TRY(read_from_pack(packs, id, index_end - length, length, scratch));
  if (fast_hash(encoded) != hash) return damaged();
  std::vector<IndexEntry> index;
  for (WireReader in(text_of(encoded)); !in.finished();) {
    index.push_back({in.digest(), read_form(in)});
    const ChunkForm& form = index.back().form;
    const bool inside = form.offset >= kPackHeaderSize &&
                        uint64_t{form.offset} + form.stored_size <= index_end - length;
    if (!in.ok() || !inside) return damaged();
  }
  return index;
}

Result<FoundPack> examine_pack(PackReader& packs, PackId id, uint64_t size) {
  PackRecord record{.size = size, .has_parity = true};
  Result<std::vector<IndexEntry>> index = read_index(packs, id, record);
  if (index.is(Errc::corrupt)) {
    record.has_parity = false;
    index = read_index(packs, id, record);
  }
  for (const IndexEntry& entry : TRY(index)) record.chunk_bytes += entry.form.stored_size;
  return FoundPack{record, std::move(*index)};
}

bool has_parity(Bytes pack) {
  const bool has_header = text_of(pack).starts_with(kHeaderMagic) && pack.size() > kVersionOffset;
  return (has_header && pack[kVersionOffset] == kPackVersion) || has_sound_table(pack);
}

Result<bool> PackStore::is_whole(PackId id) {
  const Result<FoundPack> found = examine_pack(*origin(), id, TRY(size(id)));
  if (!found && !found.is(Errc::corrupt)) return Failure(found.error());
  return found.has_value();
}

}  // namespace ckptfs::store
