#pragma once

#include <vector>

#include "ckptfs/remote/options.h"

namespace ckptfs::service {

struct Finding {
  enum class Verdict { ok, warning, failure };

  std::string check;
  Verdict verdict = Verdict::ok;
  std::string detail;
  std::string fix;  // Unless it is ok.
};

// Looks at what ckptfs needs of this machine. With a resolved path, which is in a mount, a store or
// a folder that is to be one, it also looks at that store's disk and servers. It changes nothing.
std::vector<Finding> examine(const std::string& path, const remote::Options& bucket);

}  // namespace ckptfs::service
