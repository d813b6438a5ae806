#include "mount_helpers.h"

#include "ask.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/volume/folder.h"

namespace ckptfs::cli {
namespace {

struct Call {
  std::vector<std::string> paths;
  std::vector<std::string> options;
  std::string letters;

  bool has_any_of(const char* some) const { return letters.find_first_of(some) != letters.npos; }
};

Result<Call> parse(const std::vector<std::string>& arguments, size_t paths, const char* usage) {
  Call call;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (*word == "-N") return fail(Errc::invalid, "-N is not supported; use nsenter --mount");
    if ((*word == "-o" || *word == "-t") && word + 1 != arguments.end()) {
      const bool is_options = *word++ == "-o";
      if (is_options) call.options.push_back(*word);
    } else if (word->starts_with('-')) {
      call.letters += word->substr(1);
    } else {
      call.paths.push_back(*word);
    }
  }
  if (call.paths.size() == paths && call.letters.find_first_not_of("flnrsv") == std::string::npos)
    return call;
  return fail(Errc::invalid, "usage: {}; see man mount.ckptfs", usage);
}

}  // namespace

Result<std::vector<std::string>> translate_mount(const std::vector<std::string>& arguments) {
  const Call call = TRY(parse(arguments, 2, "mount -t ckptfs STORE MOUNTPOINT [-o OPTIONS]"));
  std::vector<std::string> own;
  if (call.has_any_of("f")) return own;
  own = {"mount", call.paths[0], call.paths[1], "--foreground=false", "--no-create"};
  for (const std::string& list : call.options) own.push_back("--options=" + list);
  return own;
}

Status help_umount(const std::vector<std::string>& arguments) {
  const Call call = TRY(parse(arguments, 1, "umount MOUNTPOINT"));
  fuse::abort_if_stuck(call.paths[0]);
  const std::string path = fuse::resolve_path(call.paths[0]);
  const fuse::Mount mount = fuse::mount_holding(path).value_or(fuse::Mount());
  if (mount.mountpoint != path) return fail(Errc::invalid, "{} is not a ckptfs mount", path);
  if (call.has_any_of("fl")) return fuse::unmount(mount, /*lazy=*/true);
  if (fuse::daemon_has_died(mount)) return clear_dead_mount(mount);

  // Sync first: if a bind mount or a container keeps the daemon alive, nothing else waits.
  Status synced;
  if (const Result<Json> reply = ask_mount(path, {{"command", "sync"}}, "syncing"); !reply)
    synced = Failure(reply.error());
  TRY(fuse::unmount(mount, /*lazy=*/false));
  const auto waiting = [] { tell("waiting for the store to finish writing"); };
  if (fuse::mount_of(mount.store)) return synced;
  if (volume::Folder::wait_while_closing(mount.store, waiting))
    return volume::Folder::wait_until_closed(mount.store, waiting);
  tell_that_it_is_held(mount.store);
  return synced;
}

Status clear_dead_mount(const fuse::Mount& mount) {
  TRY(fuse::unmount(mount, /*lazy=*/true));
  return fail(Errc::io,
              "{} is unmounted, but its daemon had died: mount the store again to make what was "
              "closed durable; files that were still open may have been lost",
              mount.mountpoint);
}

void tell_that_it_is_held(const std::string& store) {
  tell(
      fmt::format("a bind mount or a container still holds the mount; end that, or kill the daemon "
                  "that {}/state names, which drains first",
                  store));
}

}  // namespace ckptfs::cli
