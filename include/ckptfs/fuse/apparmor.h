#pragma once

#include <string>

// Since 25.04, Ubuntu's AppArmor policy lets fusermount3 mount only in a few places.
namespace ckptfs::fuse {

// `root` stands in for / in tests.
bool apparmor_confines_fusermount(const std::string& root = "");

// Advice on letting fusermount3 mount at `mountpoint`; empty if it is not confined.
std::string advice_for_apparmor(const std::string& mountpoint, const std::string& root = "");

}  // namespace ckptfs::fuse
