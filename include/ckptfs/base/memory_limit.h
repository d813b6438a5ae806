#pragma once

#include <cstdint>
#include <string>

namespace ckptfs {

// The machine's RAM, or the lowest limit of this process's cgroup (v1 or v2) and its ancestors.
// `root` is put before the paths of /proc and /sys.
uint64_t memory_limit(const std::string& root = "");

}  // namespace ckptfs
