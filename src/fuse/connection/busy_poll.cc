#include "busy_poll.h"

#include <poll.h>
#include <pthread.h>

#include "ckptfs/base/mutex.h"

namespace ckptfs::fuse {
namespace {

constexpr std::chrono::microseconds kWatch{50};
constexpr uint64_t kMinSmallInARow = 64;
constexpr std::chrono::milliseconds kReadingInterval{100};
constexpr double kMinIdleCores = 0.25;

}  // namespace

void BusyPoll::note(bool moves_much_data) {
  if (moves_much_data) {
    small_in_a_row_ = 0;
  } else {
    ++small_in_a_row_;
  }
}

bool BusyPoll::watch(int fd) {
  if (cores_ < 2 || small_in_a_row_ < kMinSmallInARow || watching_.exchange(true)) return false;
  const auto start = now();
  if (start >= next_reading_) {
    next_reading_ = start + kReadingInterval;
    cpu_is_spare_ = has_idled();
  }
  const bool watches = cpu_is_spare_;
  pollfd request{.fd = fd, .events = POLLIN};
  while (watches && ::poll(&request, 1, 0) == 0 && now() < start + kWatch) {
  }
  watching_ = false;
  return watches;
}

bool BusyPoll::has_idled() {
  const CoreSeconds now = core_seconds(root_);

  const CoreSeconds before = std::exchange(last_reading_, now);
  return now.idle - before.idle > kMinIdleCores * (now.all - before.all) / cores_;
}

}  // namespace ckptfs::fuse
