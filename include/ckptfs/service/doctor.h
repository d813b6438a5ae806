#pragma once

#include <vector>

#include "ckptfs/remote/options.h"

namespace ckptfs::service {

struct Finding {
  enum class Verdict { ok, warning, failure };

  std::string check;
  Verdict verdict = Verdict::ok;
  std::string detail;
  std::string fix;  // Empty if the verdict is ok.
};

// Checks what ckptfs needs of this machine. Given a resolved path in a mount, or of a store or a
// future store, also checks that store's disk and servers. Changes nothing.
std::vector<Finding> examine(const std::string& path, const remote::Options& bucket);

}  // namespace ckptfs::service
