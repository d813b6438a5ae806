#include "log_format.h"

#include <charconv>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/random.h"
#include "ckptfs/base/wire.h"

namespace ckptfs::remote {
namespace {

constexpr std::string_view kMagic = "ckptmeta";
constexpr size_t kHashSize = 8;
constexpr size_t kNumberDigits = 16;
constexpr uint64_t kNeedsVersion2 = 1;  // An object's flag.

// Called after the hash has been verified, so unknown flags mean a newer format, not damage.
Status check_flags(WireReader& in, uint64_t known = 0) {
  if ((in.varint() & ~known) == 0) return {};
  return fail(Errc::unsupported, "a newer ckptfs has written to the bucket; upgrade ckptfs");
}

Items items_of(const Segment& segment) {
  Items items = {WireWriter().fixed64(segment.previous_link).take()};
  items.insert(items.end(), segment.commits.begin(), segment.commits.end());
  return items;
}

uint64_t chained(uint64_t hash, Bytes more) {
  return fast_hash(bytes_of(WireWriter().fixed64(hash).fixed64(fast_hash(more)).take()));
}

}  // namespace

uint64_t extend_pack_hash(uint64_t hash, Bytes more) {
  for (size_t at = 0; at < more.size(); at += kIoAlignment) {
    hash = chained(hash, more.subspan(at, std::min(kIoAlignment, more.size() - at)));
  }
  return hash;
}

void Commit::apply(kv::Transaction& transaction) const {
  for (const auto& [key, value] : writes)
    value ? transaction.put(key, *value) : transaction.remove(key);
}

std::string encode_commit(const Commit& commit) {
  WireWriter out;
  out.varint(0).time(commit.time);
  out.varint(commit.new_packs.size());
  for (const NewPack& pack : commit.new_packs) out.varint(pack.id.value).fixed64(pack.hash);
  out.varint(commit.freed_packs.size());
  for (const PackId pack : commit.freed_packs) out.varint(pack.value);
  out.varint(commit.writes.size());
  for (const auto& [key, value] : commit.writes) {
    out.text(key).byte(value.has_value());
    if (value) out.text(*value);
  }
  return out.take();
}

Result<Commit> decode_commit(std::string_view bytes) {
  WireReader in(bytes);
  TRY(check_flags(in));
  Commit commit{in.time()};
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left)
    commit.new_packs.push_back({{in.varint()}, in.fixed64()});
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left)
    commit.freed_packs.push_back({in.varint()});
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
    auto& value = commit.writes.emplace_back(in.text(), std::nullopt).second;
    const uint8_t has_value = in.byte();
    if (has_value > 1) in.reject();
    if (has_value == 1) value = in.text();
  }
  if (!in.finished()) return fail(Errc::corrupt, "a commit for the bucket is damaged");
  return commit;
}

std::string encode_snapshot(const MetadataSnapshot& snapshot) {
  WireWriter out;
  out.varint(0).time(snapshot.time).text(snapshot.id);
  return out.varint(snapshot.parts)
      .varint(snapshot.bytes)
      .varint(snapshot.through)
      .fixed64(snapshot.through_link)
      .take();
}

Result<MetadataSnapshot> decode_snapshot(std::string_view bytes) {
  WireReader in(bytes);
  TRY(check_flags(in));
  MetadataSnapshot snapshot{
      in.time(), std::string(in.text()), in.varint(), in.varint(), in.varint(), in.fixed64()};
  if (!in.finished()) return fail(Errc::corrupt, "the record of a metadata snapshot is damaged");
  return snapshot;
}

std::string numbered(const char* folder, uint64_t number) {
  return fmt::format("{}{:016x}", folder, number);
}

std::string part_name(uint64_t segment, const MetadataSnapshot& snapshot, uint64_t part) {
  return fmt::format("{}-{}-{}", numbered(kPartFolder, segment), snapshot.id, part);
}

std::optional<uint64_t> leading_number(std::string_view name) {
  name = name.substr(0, kNumberDigits);
  uint64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number, 16);
  return name == numbered("", number) ? std::optional(number) : std::nullopt;
}

Result<std::vector<uint64_t>> list_numbers(blob::Bucket& bucket, const char* folder) {
  std::vector<uint64_t> numbers;
  for (const std::string& name : TRY(bucket.list(folder))) {
    const std::optional<uint64_t> number = leading_number(name);
    if (number && name.size() == kNumberDigits) numbers.push_back(*number);
  }
  return numbers;
}

std::string encode_items(const std::string& name, const Items& items, Needs needs) {
  WireWriter out;
  out.raw(kMagic).varint(needs == Needs::version_2 ? kNeedsVersion2 : 0);
  out.text(name).varint(items.size());
  for (const std::string& item : items) out.text(item);
  std::string bytes = out.take();
  bytes += WireWriter().fixed64(fast_hash(bytes_of(bytes))).take();
  return bytes;
}

Result<Items> decode_items(const std::string& name, std::string_view bytes) {
  const std::string_view body = bytes.substr(0, bytes.size() - std::min(bytes.size(), kHashSize));
  WireReader in(body);
  if (WireReader(bytes.substr(body.size())).fixed64() != fast_hash(bytes_of(body)) ||
      in.raw(kMagic.size()) != kMagic) {
    in.reject();
  }
  if (in.ok()) TRY(check_flags(in, kNeedsVersion2));
  if (in.text() != name) in.reject();
  Items items;
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) items.emplace_back(in.text());
  if (!in.finished() || items.empty())
    return fail(Errc::corrupt, "{} in the bucket is damaged", name);
  return items;
}

Status write_items(blob::Bucket& bucket, const std::string& name, const Items& items) {
  return bucket.create(name, bytes_of(encode_items(name, items)));
}

Result<Items> read_items(blob::Bucket& bucket, const std::string& name) {
  std::string bytes;
  TRY(bucket.read(name, 0, kMaxObjectSize, bytes));
  return decode_items(name, bytes);
}

Result<MetadataSnapshot> read_snapshot(blob::Bucket& bucket, uint64_t segment) {
  return decode_snapshot(TRY(read_items(bucket, numbered(kSnapshotFolder, segment))).front());
}

uint64_t Segment::link() const {
  uint64_t hash = previous_link;
  for (const std::string& commit : commits) hash = chained(hash, bytes_of(commit));
  return hash;
}

std::string encode_segment(uint64_t number, const Segment& segment, Needs needs) {
  return encode_items(numbered(kLogFolder, number), items_of(segment), needs);
}

Status write_segment(blob::Bucket& bucket, uint64_t number, const Segment& segment, Needs needs) {
  return bucket.create(numbered(kLogFolder, number),
                       bytes_of(encode_segment(number, segment, needs)));
}

Result<Segment> read_segment(blob::Bucket& bucket, uint64_t number) {
  const std::string name = numbered(kLogFolder, number);
  Items items = TRY(read_items(bucket, name));
  if (items.size() < 2) return fail(Errc::corrupt, "{} in the bucket is empty", name);
  const uint64_t previous_link = WireReader(items.front()).fixed64();
  items.erase(items.begin());
  return Segment{previous_link, std::move(items)};
}

Result<MetadataSnapshot> write_parts(kv::Reader& records, bool (*keep)(std::string_view key),
                                     uint64_t segment, const WriteItems& write) {
  MetadataSnapshot snapshot{wall_time(), random_id()};
  Commit part;
  size_t size = 0;
  const auto write_part = [&] {
    snapshot.bytes += std::exchange(size, 0);
    return write(part_name(segment, snapshot, snapshot.parts++),
                 {encode_commit(std::exchange(part, {}))});
  };
  TRY(for_each(records, kv::all_keys(), [&](const kv::Row& entry) -> Status {
    if (!keep(entry.key)) return {};
    part.writes.emplace_back(entry.key, entry.value);
    size += entry.key.size() + entry.value.size();
    return size >= kObjectSize ? write_part() : Status();
  }));
  TRY(write_part());
  return snapshot;
}

std::string encode_beat(const Beat& beat) {
  WireWriter out;
  out.varint(0).time(beat.time).text(beat.host).text(beat.purpose);
  return out.varint(beat.segment).time(beat.shipped_until).take();
}

Result<Beat> decode_beat(std::string_view bytes) {
  WireReader in(bytes);
  TRY(check_flags(in));
  Beat beat{in.time(), std::string(in.text()), std::string(in.text()), in.varint(), in.time()};
  if (!in.finished()) return fail(Errc::corrupt, "the writer's heartbeat is damaged");
  return beat;
}

Status write_beat(blob::Bucket& bucket, const Beat& beat) {
  return bucket.overwrite(kHeartbeatName,
                          bytes_of(encode_items(kHeartbeatName, {encode_beat(beat)})));
}

Result<std::optional<Beat>> read_beat(blob::Bucket& bucket) {
  const Result<Items> items = read_items(bucket, kHeartbeatName);
  if (items.is(Errc::not_found) || items.is(Errc::corrupt)) return std::nullopt;
  return TRY(decode_beat(TRY(items).front()));
}

// Comparing the tail is enough: it has the hash of the index, which has the chunks' hashes.
Result<bool> holds_pack(blob::Bucket& bucket, const std::string& name, Bytes pack) {
  const Bytes end = pack.last(std::min(pack.size(), kIoAlignment));
  std::string theirs;
  TRY(bucket.read(kPackFolder + name, pack.size() - end.size(), end.size() + 1, theirs));
  return theirs == text_of(end);
}

}  // namespace ckptfs::remote
