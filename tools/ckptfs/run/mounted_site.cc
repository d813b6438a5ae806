#include <unistd.h>

#include "../daemon.h"
#include "../mounting.h"
#include "ckptfs/fuse/client.h"
#include "ckptfs/fuse/mounts.h"
#include "site.h"

namespace ckptfs::cli {
namespace {

class MountedSite final : public Site {
 public:
  MountedSite(fuse::Mount mount, pid_t supervisor)
      : mount_(std::move(mount)), supervisor_(supervisor) {}

  Result<Json> ask(Json request, std::string label) override {
    return ask_mount(mount_.mountpoint, std::move(request), std::move(label));
  }

  Activity activity() override {
    const auto quietly = [&](const char* command) {
      return fuse::ask_mount(mount_.mountpoint, {{"command", command}}, [](uint64_t, uint64_t) {})
          .value_or(Json::object());
    };
    const Json status = quietly("status");
    const auto is_saving = [](const Json& one) { return one["state"] == "saving"; };
    // By the MiB, so that a log's trickle does not count.
    return {status.value("written_bytes", uint64_t{0}) / kMiB,
            std::ranges::any_of(quietly("ls").value("checkpoints", Json::array()), is_saving)};
  }

  pid_t own_child() const override { return supervisor_; }

  Status finish(bool /*job_succeeded*/) override {
    fuse::abort_if_stuck(mount_.mountpoint);
    const std::optional<fuse::Mount> there = fuse::mount_holding(mount_.mountpoint);
    if (!there || there->mountpoint != mount_.mountpoint || fuse::daemon_has_died(mount_)) {
      if (there && there->mountpoint == mount_.mountpoint)
        (void)fuse::unmount(mount_, /*lazy=*/true);
      return fail(Errc::io, "the mount ended before the job did; see {}",
                  volume::Folder::log_path_of(mount_.store));
    }
    Result<Json> saved = ask({{"command", "sync"}}, "syncing");
    if (saved) saved = ask({{"command", "prepare unmount"}, {"gives_up", true}}, "uploading");
    if (!saved) (void)ask({{"command", "prepare unmount"}, {"no_wait", true}}, "syncing");
    Status closed = fuse::unmount(mount_, /*lazy=*/false);
    if (closed.is(Errc::busy)) {
      tell("other processes still use the mount; what they write from now on may not be kept");
      closed = fuse::unmount(mount_, /*lazy=*/true);
    } else if (const auto waiting = [] { tell("waiting for the store to finish writing"); };
               closed && volume::Folder::wait_while_closing(mount_.store, waiting)) {
      closed = volume::Folder::wait_until_closed(mount_.store, waiting);
    }
    TRY(saved);
    return closed;
  }

 private:
  const fuse::Mount mount_;
  const pid_t supervisor_;
};

}  // namespace

Result<std::unique_ptr<Site>> mounted_site(const Arguments& arguments) {
  Arguments::Values values = arguments.values();
  values[kOwner] = {std::to_string(::getpid())};
  values.erase("COMMAND");
  const pid_t supervisor = TRY(mount_store(Arguments(std::move(values))));
  return std::make_unique<MountedSite>(fuse::Mount{arguments["STORE"], arguments["MOUNTPOINT"]},
                                       supervisor);
}

}  // namespace ckptfs::cli
