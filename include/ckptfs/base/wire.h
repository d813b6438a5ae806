#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/clock.h"
#include "ckptfs/base/hash.h"

// The field encodings of keys, records and packs.
namespace ckptfs {

class WireWriter {
 public:
  WireWriter& byte(uint8_t value);
  WireWriter& fixed64(uint64_t value);  // Big-endian, so that keys sort by it.
  WireWriter& varint(uint64_t value);
  WireWriter& signed_varint(int64_t value);
  WireWriter& time(Timestamp value);
  WireWriter& digest(const Digest& value);
  WireWriter& text(std::string_view value);  // With its length.
  WireWriter& raw(std::string_view value);

  std::string take() { return std::move(out_); }

 private:
  std::string out_;
};

// Reading past the end, or a malformed field, yields zeros and clears ok() for good.
class WireReader {
 public:
  explicit WireReader(std::string_view in) : in_(in) {}

  uint8_t byte();
  uint64_t fixed64();
  uint64_t varint();
  uint32_t varint32();
  int64_t signed_varint();
  Timestamp time() { return {signed_varint(), varint32()}; }
  Digest digest();
  std::string_view text();
  std::string_view raw(size_t length);
  std::string_view rest() { return raw(in_.size()); }

  void reject() { ok_ = false; }
  bool ok() const { return ok_; }
  bool finished() const { return ok_ && in_.empty(); }

 private:
  std::string_view in_;
  bool ok_ = true;
};

// Checksummed records, for a log whose end may be torn. whole_frames() returns those before the
// first that is cut short or damaged; they point into `log`.
std::string framed(std::string_view record);
std::vector<std::string_view> whole_frames(std::string_view log);

}  // namespace ckptfs
