#include "input.h"

namespace ckptfs::formats {

void Input::supply(Bytes piece) {
  piece_offset_ = wanted();
  piece_ = piece;
}

bool Input::jump(uint64_t size) {
  if (size > kMaxOffset || offset_ > kMaxOffset - size) return false;
  jumped_ += size;
  consume(size);
  return true;
}

std::optional<Bytes> Input::peek_across_pieces(size_t size) {
  const uint64_t missing_from = offset_ + carried_.size();
  if (carried_.size() < size && missing_from < piece_offset_ + piece_.size()) {
    const Bytes rest = piece_.subspan(missing_from - piece_offset_);
    const Bytes taken = rest.first(std::min(rest.size(), size - carried_.size()));
    carried_.insert(carried_.end(), taken.begin(), taken.end());
  }
  if (carried_.size() < size) return std::nullopt;
  return Bytes(carried_).first(size);
}

void Input::drop_carried(uint64_t size) {
  if (offset_ >= piece_offset_ || size >= carried_.size()) {
    carried_.clear();
  } else {
    carried_.erase(carried_.begin(), carried_.begin() + static_cast<ptrdiff_t>(size));
  }
}

}  // namespace ckptfs::formats
