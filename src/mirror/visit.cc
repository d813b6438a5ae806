#include "visit.h"

#include <sys/xattr.h>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/wire.h"
#include "ckptfs/mirror/mirror.h"

namespace ckptfs::mirror {
namespace {

constexpr const char* kMark = "user.ckptfs.job";

// The inode's number tells another directory that has been moved to the same path.
Result<std::string> path_in(const std::string& store, const PlainTree& tree) {
  const std::optional<PlainFile> root = TRY(tree.look(""));
  if (!root) return fail(Errc::not_found, "{} has gone", tree.full(""));
  const std::string identity = fmt::format("{} {}", root->identity.second, tree.full(""));
  return fmt::format("{}/{:016x}", visits_in(store), fast_hash(bytes_of(identity)));
}

}  // namespace

std::string visits_in(const std::string& store) { return store + "/visits"; }

void mark_failure(const PlainTree& tree, bool may_fail) {
  const std::string root = tree.full("");
  may_fail ? ::setxattr(root.c_str(), kMark, "", 0, 0) : ::removexattr(root.c_str(), kMark);
}

Visit last_visit(const std::string& store, const PlainTree& tree) {
  const std::string path = path_in(store, tree).value_or("");
  const std::string record = read_small_file(system_disk(), path, kKiB).value_or("");
  WireReader in(record);
  const Visit visit{in.time(), in.byte() != 0};
  if (in.finished()) return visit;
  return {.job_is_running = ::getxattr(tree.full("").c_str(), kMark, nullptr, 0) >= 0};
}

Status save_visit(const std::string& store, const PlainTree& tree, const Visit& visit) {
  Disk& disk = system_disk();
  if (const Status made = disk.make_directory(visits_in(store)); !made.is(Errc::exists)) TRY(made);
  TRY(replace_file(disk, TRY(path_in(store, tree)),
                   WireWriter().time(visit.seen_until).byte(visit.job_is_running ? 1 : 0).take()));
  return disk.sync_directory(visits_in(store));
}

}  // namespace ckptfs::mirror
