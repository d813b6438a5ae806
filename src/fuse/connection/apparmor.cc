#include "ckptfs/fuse/apparmor.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

namespace ckptfs::fuse {

// Only root may list the loaded profiles, so this goes by the files that they are loaded from.
bool apparmor_confines_fusermount(const std::string& root) {
  const auto exists = [&](const char* path) { return ::access((root + path).c_str(), F_OK) == 0; };
  return std::ifstream(root + "/sys/module/apparmor/parameters/enabled").get() == 'Y' &&
         exists("/etc/apparmor.d/fusermount3") && !exists("/etc/apparmor.d/disable/fusermount3");
}

std::string advice_for_apparmor(const std::string& mountpoint, const std::string& root) {
  if (!apparmor_confines_fusermount(root)) return "";
  return fmt::format(
      "mount below your home, /mnt, /media or /tmp; or have root add the lines "
      "'mount fstype=fuse.ckptfs -> \"{0}/\",' and 'umount \"{0}/\",' to "
      "/etc/apparmor.d/local/fusermount3 and run apparmor_parser -r /etc/apparmor.d/fusermount3",
      mountpoint);
}

}  // namespace ckptfs::fuse
