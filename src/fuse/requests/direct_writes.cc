#include "direct_writes.h"

namespace ckptfs::fuse {

Status DirectWrites::write(uint64_t offset, Bytes bytes, const Write& write) {
  Lock lock(mutex_);
  TRY(write(offset, bytes));
  const uint64_t end = offset + bytes.size();
  erase(offset, end);
  if (ranges_.size() >= kMaxRanges) ranges_.clear();
  const auto before = ranges_.extract(offset);
  ranges_[end] = before ? before.mapped() : offset;
  return {};
}

Status DirectWrites::write_back(uint64_t offset, Bytes bytes, const Write& write) {
  Lock lock(mutex_);
  const uint64_t end = offset + bytes.size();
  uint64_t from = offset;
  for (auto next = ranges_.upper_bound(from); from < end; ++next) {
    const uint64_t to = next == ranges_.end() ? end : std::min(next->second, end);
    if (from < to) TRY(write(from, bytes.subspan(from - offset, to - from)));
    if (next == ranges_.end()) break;
    from = next->first;
  }
  return {};
}

void DirectWrites::note_cached(uint64_t offset, uint64_t length) {
  Lock lock(mutex_);
  erase(offset, offset + length);
}

void DirectWrites::erase(uint64_t from, uint64_t to) {
  for (auto next = ranges_.upper_bound(from); next != ranges_.end() && next->second < to;) {
    if (next->second < from) ranges_[from] = next->second;
    if (next->first > to) {
      next->second = to;
      return;
    }
    next = ranges_.erase(next);
  }
}

}  // namespace ckptfs::fuse
