#include "ckptfs/service/doctor.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "ckptfs/base/units.h"
#include "ckptfs/fuse/apparmor.h"
#include "ckptfs/fuse/device.h"
#include "ckptfs/fuse/fusermount.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/volume/folder.h"
#include "ckptfs/volume/probe.h"

namespace ckptfs::service {
namespace {

using enum Finding::Verdict;

constexpr ino_t kFirstPidNamespace = 0xeffffffc;
constexpr uint64_t kLeastSpace = 128 * kMiB;  // The reserve and the headroom, and a little.
constexpr uint64_t kLittleSpace = 4 * kGiB;

Finding device() {
  const char* const name = "fuse";
  if (const Status usable = fuse::try_device(); !usable)
    return {name, failure, usable.error().message, fuse::advice_for_device(usable.error())};
  if (fuse::may_mount_directly()) return {name, ok, "/dev/fuse can be used"};
  if (::geteuid() == 0) {
    return {name, failure, "this root may not mount filesystems",
            "start the container with --cap-add SYS_ADMIN"};
  }
  const Result<std::string> helper = fuse::find_fusermount();
  if (!helper) return {name, failure, helper.error().message, "install the package fuse3"};
  const std::string detail = "/dev/fuse can be used, through " + *helper;
  const std::string advice = fuse::advice_for_apparmor("MOUNTPOINT");
  if (advice.empty()) return {name, ok, detail};
  return {name, warning, detail + ", which AppArmor lets mount only in some places", advice};
}

Finding other_users() {
  const char* const name = "allow_other";
  bool allowed = ::geteuid() == 0;
  std::ifstream settings("/etc/fuse.conf");
  for (std::string line, word; std::getline(settings, line);) {
    allowed = allowed || (std::istringstream(line) >> word && word == "user_allow_other");
  }
  if (allowed) return {name, ok, "-o allow_other can let other users in"};
  return {name, warning, "only you can enter your mounts; other users and containers cannot",
          "add the line user_allow_other to /etc/fuse.conf, and mount with -o allow_other"};
}

Finding pid_namespace() {
  const char* const name = "pid_namespace";
  struct stat status{};
  if (::stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kFirstPidNamespace)
    return {name, ok, "every writer can be seen from here"};
  return {name, warning,
          "writers outside this container cannot be seen, so not their deaths either",
          "train in the same container, mount on the host, or start the container with --pid host"};
}

Finding read_ahead(const std::optional<fuse::Mount>& mount) {
  const char* const name = "read_ahead";
  struct stat status{};
  if (!mount || ::stat(mount->mountpoint.c_str(), &status) != 0) {
    if (::access("/sys/class/bdi", W_OK) == 0) return {name, ok, "mounting will raise it"};
    return {name, warning, "mounting cannot raise it, which makes loads slower",
            "mount as root with /sys writable, or give doctor the mountpoint for a command"};
  }
  const std::string setting = fuse::read_ahead_setting(major(status.st_dev), minor(status.st_dev));
  int kib = 0;
  std::ifstream(setting) >> kib;
  if (kib >= fuse::kReadAheadKiB) return {name, ok, fmt::format("{} KiB", kib)};
  return {name, warning,
          kib == 0 ? "it cannot be read here" : fmt::format("{} KiB makes loads slower", kib),
          fmt::format("echo {} | sudo tee {}", fuse::kReadAheadKiB, setting)};
}

Finding kernel() {
  const char* const name = "kernel";
  // gVisor is not Linux, but always reports this same Linux build.
  std::string build;
  std::getline(std::ifstream("/proc/version"), build);
  if (build.find("#1 SMP Sun Jan 10 15:06:54 PST 2016") != build.npos) {
    return {name, warning, "this is gVisor, whose own FUSE ckptfs is not tested on",
            "mount on the host and pass the directory in, or use a runtime such as runc"};
  }
  utsname system{};
  ::uname(&system);
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(system.release) >> version.first >> dot >> version.second;
  const std::string release = fmt::format("Linux {}", system.release);
  if (version >= std::pair(6, 6)) return {name, ok, release};
  const char* const cost = version >= std::pair(6, 1)
                               ? " makes saves slower if they open their file for reading too"
                               : " is older than any that ckptfs is tested on";
  return {name, warning, release + cost, "use Linux 6.6 or later"};
}

Finding disk_space(const std::string& store) {
  const char* const name = "disk_space";
  std::error_code problem;
  std::filesystem::path known = store;
  while (!std::filesystem::exists(known, problem) && known.has_relative_path())
    known = known.parent_path();
  const uint64_t available = std::filesystem::space(known, problem).available;
  if (problem || ::access(known.c_str(), W_OK) != 0) {
    return {name, failure, known.string() + " cannot be written by this user",
            "run this as the store's owner, or choose another folder"};
  }
  const std::string detail =
      fmt::format("{} is free in {}", format_size(available), known.string());
  if (available >= kLittleSpace) return {name, ok, detail};
  return {name, available < kLeastSpace ? failure : warning, detail,
          "free some space there; ckptfs du shows what pruning and deleting would give back"};
}

Finding of_server(const char* name, const Result<std::string>& reached, const char* fix) {
  if (reached) return {name, ok, *reached + " answers, and holds this store"};
  return {name, failure, reached.error().message, fix};
}

Finding of_bucket(const std::string& store, const remote::Options& options, bool try_writes) {
  const auto reached = volume::probe_bucket(system_disk(), store, options, try_writes);
  return of_server("bucket", reached,
                   reached.is(Errc::unsupported)
                       ? "use a server with conditional writes; docs/providers.md lists some"
                       : "check the server, its endpoint, the keys and --key-file");
}

void examine_store(const std::string& store, bool is_mounted, const remote::Options& bucket,
                   std::vector<Finding>& findings) {
  findings.push_back(disk_space(store));
  const Result<volume::Features> features = volume::Folder::features_of(system_disk(), store);
  if (features.is(Errc::not_found)) {
    // A follower's folder is a cache with no format.json, and its keys may only read.
    if (is_mounted && ::access(volume::Folder::config_path_of(store).c_str(), F_OK) == 0)
      return findings.push_back(of_bucket(store, bucket, /*try_writes=*/false));
    auto names = system_disk().list(store).value_or(std::vector<std::string>());
    std::erase(names, "lost+found");
    if (names.empty()) return;
    findings.push_back({"store", failure, store + " is not a store, and is not empty",
                        "choose a new or empty folder; if init was cut off there, run it again"});
    return;
  }
  if (!features) {
    findings.push_back({"store", failure, features.error().message,
                        "name the store's folder, as its owner, with the newest ckptfs"});
    return;
  }
  if (features->bucket) findings.push_back(of_bucket(store, bucket, /*try_writes=*/true));
  if (features->shared) {
    findings.push_back(of_server("database", volume::probe_database(system_disk(), store),
                                 "check the server, and the password in ~/.pgpass or PGPASSWORD"));
  }
}

}  // namespace

std::vector<Finding> examine(const std::string& path, const remote::Options& bucket) {
  std::optional<fuse::Mount> mount = fuse::mount_holding(path);
  if (!mount) mount = fuse::mount_of(path);
  std::vector findings = {device(), other_users(), pid_namespace(), read_ahead(mount), kernel()};
  if (mount && daemon_has_died(*mount)) {
    findings.push_back({"mount", failure, "the daemon of " + mount->mountpoint + " has died",
                        "mount the store there again"});
  }
  if (!path.empty())
    examine_store(mount ? mount->store : path, mount.has_value(), bucket, findings);
  return findings;
}

}  // namespace ckptfs::service
