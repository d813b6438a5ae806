#pragma once

#include <string>
#include <utility>

namespace ckptfs {

double process_cpu_seconds();

// CPU time since boot, summed over this process's usable cores. Zero if the kernel hides it.
struct CoreSeconds {
  double all = 0;
  double idle = 0;
};
// `root` is put before the path of /proc.
CoreSeconds core_seconds(const std::string& root);

// A CPU budget for background work: the idle time of this process's cores, plus 1/70 of their total
// time. A low priority is not enough: it ranks a thread only within its scheduling group, and a
// daemon usually has a group to itself.
class SpareCpu {
 public:
  explicit SpareCpu(std::string root = "") : root_(std::move(root)) {}

  // `used_seconds` is the process's total CPU time. True if the kernel reports no core times.
  bool is_left(double used_seconds);

 private:
  std::string root_;
  double earned_seconds_ = 0;
  double allowed_seconds_ = 0;
};

}  // namespace ckptfs
