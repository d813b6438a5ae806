#include "ckptfs/base/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace ckptfs {
namespace {

// The lowest number in `file` of the cgroup and its ancestors. "max" is no number.
uint64_t lowest_limit(const std::string& hierarchy, std::string group, const char* file) {
  uint64_t lowest = UINT64_MAX;
  while (true) {
    uint64_t limit = 0;
    if (std::ifstream(hierarchy + group + "/" + file) >> limit) lowest = std::min(lowest, limit);
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return lowest;
    group.resize(slash);
  }
}

}  // namespace

uint64_t memory_limit(const std::string& root) {
  uint64_t limit = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  const std::string mounts = root + "/sys/fs/cgroup";
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) {
      limit = std::min({limit, lowest_limit(mounts, group, "memory.max"),
                        lowest_limit(mounts, group, "memory.high")});
    } else if (controllers.find("memory") != std::string::npos) {
      limit = std::min(limit, lowest_limit(mounts + "/memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

}  // namespace ckptfs
