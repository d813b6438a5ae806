#pragma once

#include <fmt/format.h>
#include <sched.h>

#include "support/files.h"
#include "support/temp_directory.h"

namespace ckptfs::test {

// A /proc/stat whose time the test moves. There is none until it first does.
class FakeCores {
 public:
  [[nodiscard]] std::string root() const { return root_.path(); }

  // In hundredths of a second. A core that this process cannot use idles throughout.
  void pass(int busy, int idle) {
    busy_ += busy;
    idle_ += idle;
    write_file(root_ / "proc/stat",
               fmt::format("cpu  0 0 0 {0} 0 0 0 0 0 0\ncpu{1} {2} 0 0 {3} 0 0 0 0 0 0\n"
                           "cpu9999 0 0 0 {0} 0 0 0 0 0 0\nintr 1\n",
                           busy_ + idle_, ::sched_getcpu(), busy_, idle_));
  }

 private:
  const TempDirectory root_;
  int busy_ = 0;
  int idle_ = 0;
};

}  // namespace ckptfs::test
