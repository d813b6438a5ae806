#include "ckptfs/fs/records.h"

#include "ckptfs/kv/tables.h"

namespace ckptfs::fs {
namespace {

using kv::Table;

constexpr uint64_t kUnfinished = 1;
constexpr uint64_t kHasTensors = 2;
constexpr uint64_t kKnownWhole = 4;
constexpr uint64_t kOverwrote = 8;
constexpr uint64_t kHasOrigin = 16;
constexpr uint64_t kAllFlags = 31;
constexpr int kTypeShift = 12;

Result<DirectoryEntry> decode_entry(std::string_view key, std::string_view value) {
  WireReader fields = kv::fields_of(key);
  const uint64_t directory = fields.fixed64();
  const uint64_t cookie = fields.fixed64();
  WireReader in(value);
  DirectoryEntry entry{std::string(fields.rest()),
                       {in.varint()},
                       static_cast<mode_t>(in.byte()) << kTypeShift,
                       cookie};
  if (!fields.ok() || !in.finished()) {
    return fail(Errc::corrupt, "an entry of directory {} is damaged", directory);
  }
  return entry;
}

std::string extra_link_key(InodeId id, const Place& place) {
  WireWriter key = key_in(Table::extra_link);
  return key.fixed64(id.value).fixed64(place.directory.value).raw(place.name).take();
}

}  // namespace

Attributes Inode::attributes() const {
  const uint64_t links = is_directory() && names > 0 ? 2 + subdirectories : names;
  const uint64_t length = is_directory() ? 4096 : is_file() ? size : symlink_target.size();
  return {id,     mode,       uid,      gid,      links,   device,
          length, data_bytes, accessed, modified, changed, content};
}

void Inode::take_bytes_of(const Inode& other) {
  content = other.content;
  size = other.size;
  data_bytes = other.data_bytes;
  unfinished = other.unfinished;
  has_tensors = other.has_tensors;
  known_whole = other.known_whole;
  overwrote = other.overwrote;
  modified = other.modified;
  origin = other.origin;
}

Result<Inode> decode_inode(InodeId id, std::string_view value) {
  WireReader in(value);
  const uint64_t flags = in.varint();
  Inode inode{id,
              in.varint32(),
              in.varint32(),
              in.varint32(),
              in.time(),
              in.time(),
              in.time(),
              in.varint(),
              in.varint(),
              {{in.varint()}, std::string(in.text())}};
  if (inode.is_file()) {
    inode.content = {in.varint()};
    inode.size = in.varint();
    inode.data_bytes = in.varint();
    inode.unfinished = (flags & kUnfinished) != 0;
    inode.has_tensors = (flags & kHasTensors) != 0;
    inode.known_whole = (flags & kKnownWhole) != 0;
    inode.overwrote = (flags & kOverwrote) != 0;
  } else if (inode.is_directory()) {
    inode.entries = in.varint();
    inode.subdirectories = in.varint();
  } else if (S_ISLNK(inode.mode)) {
    inode.symlink_target = in.text();
  } else {
    inode.device = in.varint();
  }
  if ((flags & kHasOrigin) != 0)
    inode.origin = {{in.varint()}, in.time(), in.time(), in.varint(), in.varint()};
  if (flags > kAllFlags || !in.finished()) {
    return fail(Errc::corrupt, "the record of inode {} is damaged", id.value);
  }
  return inode;
}

Result<Inode> load_inode(kv::Reader& reader, InodeId id) {
  const auto value = TRY(reader.get(key_of(Table::inode, id)));
  if (!value) return fail(Errc::not_found, "inode {} is gone", id.value);
  return decode_inode(id, *value);
}

std::string encode_inode(const Inode& inode) {
  const Origin& origin = inode.origin;
  const bool has_origin = origin != Origin();
  WireWriter out;
  out.varint((inode.unfinished ? kUnfinished : 0) | (inode.has_tensors ? kHasTensors : 0) |
             (inode.known_whole ? kKnownWhole : 0) | (inode.overwrote ? kOverwrote : 0) |
             (has_origin ? kHasOrigin : 0));
  out.varint(inode.mode).varint(inode.uid).varint(inode.gid);
  for (Timestamp time : {inode.accessed, inode.modified, inode.changed}) out.time(time);
  out.varint(inode.xattr_bytes).varint(inode.names);
  out.varint(inode.place.directory.value).text(inode.place.name);
  if (inode.is_file()) {
    out.varint(inode.content.value).varint(inode.size).varint(inode.data_bytes);
  } else if (inode.is_directory()) {
    out.varint(inode.entries).varint(inode.subdirectories);
  } else if (S_ISLNK(inode.mode)) {
    out.text(inode.symlink_target);
  } else {
    out.varint(inode.device);
  }
  if (has_origin) {
    out.varint(origin.writer.value).time(origin.begun).time(origin.written);
    out.varint(origin.save).varint(origin.replaces);
  }
  return out.take();
}

void save_inode(kv::Transaction& transaction, const Inode& inode) {
  transaction.put(key_of(Table::inode, inode.id), encode_inode(inode));
}

Status for_each_inode(kv::Reader& reader, const std::function<Status(const Inode&)>& visit) {
  return for_each(reader, all_of(Table::inode), [&](const kv::Row& entry) -> Status {
    return visit(TRY(decode_inode({kv::fields_of(entry.key).fixed64()}, entry.value)));
  });
}

uint64_t cookie_of(std::string_view name) {
  return std::max(fast_hash(bytes_of(name)) >> 1, kLastDotCookie + 1);
}

// Entries sort by cookie, so a listing needs no state and survives any change.
std::string entry_key(const Place& place) {
  WireWriter key = key_in(Table::directory_entry);
  return key.fixed64(place.directory.value).fixed64(cookie_of(place.name)).raw(place.name).take();
}

Result<std::optional<DirectoryEntry>> find_entry(kv::Reader& reader, const Place& place) {
  if (place.name.size() > kMaxNameLength) {
    return fail(Errc::name_too_long, "a name has at most {} bytes", kMaxNameLength);
  }
  const std::string key = entry_key(place);
  const auto value = TRY(reader.get(key));
  if (!value) return std::nullopt;
  return TRY(decode_entry(key, *value));
}

Result<DirectoryEntry> load_entry(kv::Reader& reader, const Place& place) {
  std::optional<DirectoryEntry> entry = TRY(find_entry(reader, place));
  if (!entry) return fail(Errc::not_found, "no such file or directory");
  return std::move(*entry);
}

void save_entry(kv::Transaction& transaction, const Place& place, const Inode& inode) {
  const auto type = static_cast<uint8_t>((inode.mode & S_IFMT) >> kTypeShift);
  transaction.put(entry_key(place), WireWriter().varint(inode.id.value).byte(type).take());
}

void remove_entry(kv::Transaction& transaction, const Place& place) {
  transaction.remove(entry_key(place));
}

Result<std::vector<DirectoryEntry>> list_entries(kv::Reader& reader, InodeId directory,
                                                 uint64_t after_cookie, size_t limit) {
  std::vector<DirectoryEntry> entries;
  if (after_cookie >= INT64_MAX) return entries;
  kv::Range range = kv::Range::with_prefix(key_of(Table::directory_entry, directory));
  range.begin += WireWriter().fixed64(after_cookie + 1).take();
  for (const kv::Row& entry : TRY(reader.scan(range, limit))) {
    entries.push_back(TRY(decode_entry(entry.key, entry.value)));
  }
  return entries;
}

void save_extra_link(kv::Transaction& transaction, InodeId id, const Place& place) {
  transaction.put(extra_link_key(id, place), "");
}

void remove_extra_link(kv::Transaction& transaction, InodeId id, const Place& place) {
  transaction.remove(extra_link_key(id, place));
}

Result<std::vector<Place>> extra_links(kv::Reader& reader, InodeId id, size_t limit) {
  std::vector<Place> places;
  const kv::Range range = kv::Range::with_prefix(key_of(Table::extra_link, id));
  for (const kv::Row& entry : TRY(reader.scan(range, limit))) {
    WireReader fields = kv::fields_of(entry.key);
    fields.fixed64();
    places.push_back({{fields.fixed64()}, std::string(fields.rest())});
  }
  return places;
}

}  // namespace ckptfs::fs
