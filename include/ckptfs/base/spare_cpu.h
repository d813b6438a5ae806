#pragma once

#include <string>
#include <utility>

namespace ckptfs {

double process_cpu_seconds();

// Since boot, summed over the cores that this process may use. Zero if the kernel does not tell.
struct CoreSeconds {
  double all = 0;
  double idle = 0;
};
// `root` is put before the path of /proc.
CoreSeconds core_seconds(const std::string& root);

// An allowance of CPU time for work that can wait: as much as stays idle on this process's cores,
// and a seventieth of their time besides. A low priority would not do, since it ranks a thread
// only within its scheduling group, and a daemon usually has one to itself.
class SpareCpu {
 public:
  explicit SpareCpu(std::string root = "") : root_(std::move(root)) {}

  // `used_seconds` is all that the process has used so far. True if the kernel does not tell.
  bool is_left(double used_seconds);

 private:
  std::string root_;
  double earned_seconds_ = 0;
  double allowed_seconds_ = 0;
};

}  // namespace ckptfs
