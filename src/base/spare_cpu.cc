#include "ckptfs/base/spare_cpu.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <sstream>

namespace ckptfs {
namespace {

constexpr double kAssuredShare = 1.0 / 70;
// Caps on the balance, so that neither a long idle spell nor a large save has a lasting effect.
constexpr double kMaxCreditSeconds = 0.1;
constexpr double kMaxDebtSeconds = 0.02;

}  // namespace

CoreSeconds core_seconds(const std::string& root) {
  constexpr int kIdle = 3;
  constexpr int kWaitingForDisk = 4;
  constexpr int kColumns = 8;  // Later columns count guest time twice.
  cpu_set_t usable;
  if (::sched_getaffinity(0, sizeof usable, &usable) != 0) return {};

  const auto ticks_per_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
  CoreSeconds seconds;
  std::ifstream stat(root + "/proc/stat");
  for (std::string line; std::getline(stat, line) && line.starts_with("cpu");) {
    std::istringstream fields(line.substr(3));
    size_t core = 0;
    if (line.starts_with("cpu ") || !(fields >> core) || !CPU_ISSET(core, &usable)) continue;
    double ticks = 0;
    for (int column = 0; column < kColumns && fields >> ticks; ++column) {
      seconds.all += ticks / ticks_per_second;
      if (column == kIdle || column == kWaitingForDisk) seconds.idle += ticks / ticks_per_second;
    }
  }
  return seconds;
}

double process_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

bool SpareCpu::is_left(double used_seconds) {
  if (used_seconds < allowed_seconds_) return true;
  const CoreSeconds cores = core_seconds(root_);
  const double earned = cores.idle + cores.all * kAssuredShare;
  if (earned == 0) return true;
  allowed_seconds_ = std::clamp(allowed_seconds_ + earned - std::exchange(earned_seconds_, earned),
                                used_seconds - kMaxDebtSeconds, used_seconds + kMaxCreditSeconds);
  return used_seconds < allowed_seconds_;
}

}  // namespace ckptfs
