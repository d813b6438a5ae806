#pragma once

#include <optional>

#include "ckptfs/base/bytes.h"
#include "ckptfs/formats/judge.h"

namespace ckptfs::formats {

struct ReadBudget {
  uint64_t reads = 0;
  uint64_t bytes = 0;
};

// A buffered cursor over the file being judged. Once a read fails or the budget is spent, the file
// seems to end there and gave_up() is set, so parsers need no error paths: judge() drops their
// verdict. Not thread-safe.
class Reader {
 public:
  static constexpr size_t kMinRead = 4 * kKiB;  // After a jump. Reads in a row double in size.
  static constexpr size_t kMaxRead = 64 * kKiB;

  explicit Reader(const FileToJudge& file) : file_(file) {}

  // Goes back to the start, with a new budget.
  void restart(ReadBudget budget);

  uint64_t offset() const { return offset_; }
  uint64_t left() const { return file_.size - offset_; }
  void seek(uint64_t offset) { offset_ = std::min(offset, file_.size); }

  // Moves on without reading. If the file is too short, moves to its end and returns false.
  bool skip(uint64_t size) {
    const bool fits = size <= left();
    offset_ += fits ? size : left();
    return fits;
  }

  // The next `size` bytes, at most kMaxRead; fewer at the file's end. Valid until the next peek.
  std::string_view peek(size_t size) { return peek_at_least(size).substr(0, size); }

  // Like peek(), with whatever else is in the buffer.
  std::string_view peek_at_least(size_t size) {
    if (offset_ < buffer_offset_ || offset_ + size > buffer_offset_ + buffer_.size()) fill(size);
    return std::string_view(buffer_).substr(offset_ - buffer_offset_);
  }

  // Like peek(), and moves past the bytes.
  std::string_view take(size_t size) {
    const std::string_view bytes = peek(size);
    offset_ += bytes.size();
    return bytes;
  }

  uint64_t bytes_read() const { return spent_.bytes; }
  bool gave_up() const { return gave_up_; }
  const Status& status() const { return status_; }

 private:
  void fill(size_t size);

  const FileToJudge& file_;
  uint64_t offset_ = 0;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
  ReadBudget budget_;
  ReadBudget spent_;
  bool gave_up_ = false;
  Status status_;
};

}  // namespace ckptfs::formats
