#include "ckptfs/base/wire.h"

#include <endian.h>

#include <algorithm>

namespace ckptfs {

WireWriter& WireWriter::byte(uint8_t value) {
  out_ += static_cast<char>(value);
  return *this;
}

WireWriter& WireWriter::fixed64(uint64_t value) {
  const uint64_t big_endian = htobe64(value);
  return raw({reinterpret_cast<const char*>(&big_endian), sizeof big_endian});
}

WireWriter& WireWriter::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) byte(static_cast<uint8_t>(value | 0x80));
  return byte(static_cast<uint8_t>(value));
}

WireWriter& WireWriter::signed_varint(int64_t value) {
  return varint(static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
}

WireWriter& WireWriter::time(Timestamp value) {
  return signed_varint(value.seconds).varint(value.nanoseconds);
}

WireWriter& WireWriter::digest(const Digest& value) { return raw(text_of(value.bytes)); }

WireWriter& WireWriter::text(std::string_view value) { return varint(value.size()).raw(value); }

WireWriter& WireWriter::raw(std::string_view value) {
  out_ += value;
  return *this;
}

uint8_t WireReader::byte() {
  const std::string_view field = raw(1);
  return field.empty() ? 0 : static_cast<uint8_t>(field[0]);
}

uint64_t WireReader::fixed64() {
  uint64_t value = 0;
  for (uint8_t part : bytes_of(raw(8))) value = value << 8 | part;
  return value;
}

uint64_t WireReader::varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint64_t part = byte();
    if (shift == 63 && part > 1) break;
    value |= (part & 0x7f) << shift;
    if (part < 0x80) return ok_ ? value : 0;
  }
  reject();
  return 0;
}

uint32_t WireReader::varint32() {
  const uint64_t value = varint();
  if (value > UINT32_MAX) reject();
  return ok_ ? static_cast<uint32_t>(value) : 0;
}

int64_t WireReader::signed_varint() {
  const uint64_t value = varint();
  return static_cast<int64_t>(value >> 1 ^ (0 - (value & 1)));
}

Digest WireReader::digest() {
  Digest value;
  const Bytes field = bytes_of(raw(value.bytes.size()));
  std::copy(field.begin(), field.end(), value.bytes.begin());
  return value;
}

std::string_view WireReader::text() { return raw(varint()); }

std::string_view WireReader::raw(size_t length) {
  if (length > in_.size()) reject();
  if (!ok_) return {};
  const std::string_view field = in_.substr(0, length);
  in_.remove_prefix(length);
  return field;
}

std::string framed(std::string_view record) {
  return WireWriter().fixed64(fast_hash(bytes_of(record))).text(record).take();
}

std::vector<std::string_view> whole_frames(std::string_view log) {
  std::vector<std::string_view> records;
  for (WireReader in(log);;) {
    const uint64_t hash = in.fixed64();
    const std::string_view record = in.text();
    if (!in.ok() || hash != fast_hash(bytes_of(record))) return records;
    records.push_back(record);
  }
}

}  // namespace ckptfs
