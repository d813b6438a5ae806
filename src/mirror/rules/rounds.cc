#include "rounds.h"

#include <algorithm>
#include <utility>

namespace ckptfs::mirror {

Rounds find_rounds(std::span<const Write> writes, const std::set<std::string_view>& expected,
                   size_t size) {
  const auto is_full = [&](const std::set<std::string_view>& round) {
    return round.size() >= size && std::ranges::includes(round, expected);
  };
  // A round lasts until a file is written again, and a burst until the job rests.
  std::set<std::string_view> round, last_round;
  std::multiset<std::string_view> burst, last_burst;
  Rounds found{.count = 1};
  Deadline ended = writes.empty() ? Deadline() : writes.front().ended;
  for (const Write& write : writes) {
    if (round.contains(write.path)) {
      last_round = std::exchange(round, {});
      ++found.count;
    }
    if (write.begun - ended >= kRest) last_burst = std::exchange(burst, {});
    round.insert(write.path);
    burst.insert(write.path);
    ended = std::max(ended, write.ended);
  }
  const bool saves_have_shrunk = found.count > 1 && round == last_round;
  // A save may write one file twice, or a failed one may have left the rounds out of step.
  const bool burst_repeats = burst == last_burst && is_full({burst.begin(), burst.end()});
  if (is_full(round) && std::ranges::includes(round, last_round)) {
    found.end = Rounds::End::reached;
  } else if (saves_have_shrunk || burst_repeats) {
    found.end = Rounds::End::once_idle;
  }
  return found;
}

}  // namespace ckptfs::mirror
