#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/little_endian.h"

namespace ckptfs::formats {

// A forward cursor over a file that arrives in pieces. It copies only what is peeked at across
// the end of a piece.
class Input {
 public:
  static constexpr uint64_t kMaxOffset = uint64_t{1} << 62;

  // `piece` starts at wanted(). It must stay valid until a peek has failed or reading is over.
  void supply(Bytes piece);
  uint64_t wanted() const { return std::max(offset_, piece_offset_ + piece_.size()); }

  uint64_t offset() const { return offset_; }

  // The next `size` bytes, valid until the next call. If some have not arrived, returns none and
  // keeps the others; the caller asks again after the next piece. The caller bounds `size`.
  std::optional<Bytes> peek(size_t size) {
    if (offset_ >= piece_offset_ && offset_ + size <= piece_offset_ + piece_.size()) {
      return piece_.subspan(offset_ - piece_offset_, size);
    }
    return peek_across_pieces(size);
  }

  // What the current piece has from offset() on, without a copy. Empty if offset() is outside it.
  Bytes available() const {
    const bool inside = offset_ >= piece_offset_ && offset_ < piece_offset_ + piece_.size();
    return inside ? piece_.subspan(offset_ - piece_offset_) : Bytes();
  }

  // Moves past bytes from peek() or available().
  void consume(uint64_t size) {
    offset_ += size;
    if (!carried_.empty()) drop_carried(size);
  }

  // Skips bytes without waiting for them. False if the offset would pass kMaxOffset.
  [[nodiscard]] bool jump(uint64_t size);

  uint64_t consumed_bytes() const { return offset_ - jumped_; }
  size_t carried_bytes() const { return carried_.capacity(); }
  void release_memory() { carried_ = std::vector<uint8_t>(); }

 private:
  std::optional<Bytes> peek_across_pieces(size_t size);
  void drop_carried(uint64_t size);

  Bytes piece_;
  uint64_t piece_offset_ = 0;
  uint64_t offset_ = 0;
  uint64_t jumped_ = 0;
  std::vector<uint8_t> carried_;  // Starts at offset_.
};

}  // namespace ckptfs::formats
