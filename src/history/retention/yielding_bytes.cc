#include "history/retention/yielding_bytes.h"

namespace ckptfs::history {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLongestWait{200};
constexpr milliseconds kNegligible{10};

}  // namespace

YieldingBytes::YieldingBytes(const Backing& backing, TreePins& pins)
    : backing_(backing),
      pins_(pins),
      task_("inventory", milliseconds(0), [this](Progress& progress) {
        return now() < fresh_until_.load() ? Status() : measure(progress);
      }) {}

uint64_t YieldingBytes::get() {
  if (now() < fresh_until_.load()) return bytes_;
  const Deadline limit = after(kLongestWait);
  if (is_slow_ || !measure(Cancellation([&] { return now() > limit; }))) {
    is_slow_ = true;
    task_.wake();
  }
  return bytes_;
}

Status YieldingBytes::measure(const Cancellation& cancellation) {
  const Deadline began = now();
  std::vector<Holding> holdings = TRY(take_inventory(backing_.engine, pins_, cancellation));
  TRY(estimate_yields(backing_.store, holdings, cancellation));
  uint64_t bytes = 0;
  for (const Holding& holding : holdings) bytes += holding.yield;
  bytes_ = bytes;
  const auto taken = now() - began;
  is_slow_ = taken > kLongestWait;
  if (taken > kNegligible) fresh_until_ = after(20 * taken);
  return {};
}

}  // namespace ckptfs::history
