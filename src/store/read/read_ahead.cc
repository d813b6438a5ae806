#include "read_ahead.h"

#include <algorithm>

namespace ckptfs::store {
namespace {

// The kernel's own read-ahead requests overtake one another, and mmap faults read around.
constexpr uint64_t kSlack = 2 * kMiB;
// Reading a header, or a few scattered pages, starts no stream.
constexpr uint64_t kMinStreamBytes = 256 * kKiB;

}  // namespace

ReadAhead::Plan ReadAhead::on_read(uint64_t offset, uint64_t length) {
  const auto distance = [&](const Stream& stream) {
    if (stream.last_used == 0) return UINT64_MAX;
    return std::max(offset, stream.position) - std::min(offset, stream.position);
  };
  const auto least = [&](auto measure) {
    return std::min_element(streams_.begin(), streams_.end(),
                            [&](auto& a, auto& b) { return measure(a) < measure(b); });
  };
  auto stream = least(distance);
  if (distance(*stream) > kSlack + length) {
    stream = least([](const Stream& candidate) { return candidate.last_used; });
    *stream = {};
  }
  stream->position = std::max(stream->position, offset + length);
  stream->bytes_read += length;
  stream->last_used = ++reads_;
  if (stream->bytes_read < kMinStreamBytes) return {};

  const uint64_t window = std::min(growth_ * stream->bytes_read, max_window_);
  const uint64_t from = std::max(stream->fetched_to, stream->position);
  stream->fetched_to = std::max(from, stream->position + window);
  return {static_cast<size_t>(stream - streams_.begin()), from, stream->fetched_to};
}

void ReadAhead::stopped_short(const Plan& plan, uint64_t offset) {
  Stream& stream = streams_[plan.stream];
  stream.fetched_to = std::min(stream.fetched_to, offset);
}

}  // namespace ckptfs::store
