#include "frames.h"

#include "ckptfs/base/hash.h"
#include "ckptfs/base/wire.h"
#include "kv/writes.h"

namespace ckptfs::kv {
namespace {

constexpr std::string_view kMagic = "ckptredo";
constexpr size_t kHeaderSize = 40;
constexpr size_t kSearchWindow = 4 * kKiB;

// The header has its own hash, so that a damaged length never makes the reader allocate.
uint64_t header_hash(uint64_t salt, uint64_t number, uint64_t length, uint64_t body_hash) {
  return fast_hash(bytes_of(
      WireWriter().fixed64(salt).fixed64(number).fixed64(length).fixed64(body_hash).take()));
}

}  // namespace

EncodedFrame encode_frame(uint64_t salt, uint64_t number, Timestamp time, const Writes& writes) {
  WireWriter fields;
  append_writes(fields.time(time), writes);
  const std::string body = fields.take();
  const uint64_t body_hash = fast_hash(bytes_of(body));
  const uint64_t hash = header_hash(salt, number, body.size(), body_hash);
  WireWriter out;
  out.raw(kMagic).fixed64(number).fixed64(body.size()).fixed64(body_hash).fixed64(hash);
  return {out.raw(body).take(), hash};
}

Result<std::optional<Frame>> FrameReader::next() {
  while (offset_ + kHeaderSize <= size_) {
    if (std::optional<Frame> frame = TRY(read_frame())) return frame;
    TRY(skip_to_magic());
  }
  return std::nullopt;
}

Result<std::string> FrameReader::read(uint64_t offset, uint64_t length) {
  std::string bytes(std::min(length, size_ - offset), '\0');
  const Result<size_t> count =
      file_.read_at(offset, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()});
  if (count.is(Errc::io)) return std::string(bytes.size(), '\0');  // A bad sector is damage too.
  bytes.resize(TRY(count));
  return bytes;
}

// Moves on by at least a byte.
Result<std::optional<Frame>> FrameReader::read_frame() {
  const uint64_t start = offset_++;
  const std::string header = TRY(read(start, kHeaderSize));
  WireReader in(header);
  const bool has_magic = in.raw(kMagic.size()) == kMagic;
  const uint64_t number = in.fixed64();
  const uint64_t length = in.fixed64();
  const uint64_t body_hash = in.fixed64();
  const uint64_t hash = in.fixed64();
  if (!has_magic || hash != header_hash(salt_, number, length, body_hash)) return std::nullopt;

  const std::string body = TRY(read(start + kHeaderSize, length));
  offset_ = start + kHeaderSize + body.size();
  if (fast_hash(bytes_of(body)) != body_hash) return std::nullopt;
  WireReader fields(body);
  Frame frame{number, hash, fields.time(), read_writes(fields)};
  if (!fields.finished()) return std::nullopt;
  return frame;
}

Status FrameReader::skip_to_magic() {
  for (; offset_ < size_; offset_ += kSearchWindow - kMagic.size()) {
    const size_t found = TRY(read(offset_, kSearchWindow)).find(kMagic);
    if (found == std::string::npos) continue;
    offset_ += found;
    break;
  }
  return {};
}

}  // namespace ckptfs::kv
