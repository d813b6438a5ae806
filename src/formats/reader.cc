#include "reader.h"

#include <algorithm>

namespace ckptfs::formats {

void Reader::restart(ReadBudget budget) {
  offset_ = 0;
  budget_ = budget;
  spent_ = {};
}

void Reader::fill(size_t size) {
  CHECK(size <= kMaxRead);
  const uint64_t buffer_end = buffer_offset_ + buffer_.size();
  const bool in_a_row = offset_ >= buffer_offset_ && offset_ <= buffer_end;
  if (in_a_row && buffer_end == file_.size) return;
  const size_t usual = in_a_row ? std::clamp(2 * buffer_.size(), kMinRead, kMaxRead) : kMinRead;
  const size_t length = std::min<uint64_t>(std::max(size, usual), left());
  buffer_.clear();
  buffer_offset_ = offset_;
  if (length == 0) return;

  ++spent_.reads;
  spent_.bytes += length;
  gave_up_ |= spent_.reads > budget_.reads || spent_.bytes > budget_.bytes;
  if (gave_up_) return;
  Result<std::string> bytes = file_.read(offset_, length);
  if (!bytes) status_ = Failure(bytes.error());
  // A short read means that the size is out of date, so no verdict could be trusted.
  gave_up_ = !bytes || bytes->size() != length;
  if (!gave_up_) buffer_ = std::move(*bytes);
}

}  // namespace ckptfs::formats
